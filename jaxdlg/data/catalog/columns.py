"""What shops call their columns."""

import functools
import re
import unicodedata
from collections.abc import Mapping

from jaxdlg.data.catalog.prices import CURRENCY_CODES

# Field: its names. Where a file has several, the first is taken and the others stay attributes.
_NAMES = {
    "id": "id product_id item_id article_id listing_id product_code item_code item_number "
    "article_number product_number item_no product_no style_id asin code ref reference",
    "sku": "sku variant_sku product_sku item_sku artikelnummer ugs",
    "group": "group_id item_group_id parent_id parent_sku product_group_id",
    "title": "title name product_title product_name item_title item_name product_display_name "
    "display_name product item titel produktname bezeichnung nom titre nombre título",
    "type": "type product_type item_type article_type kind typ tipo",
    "category": "category categories product_category category_name kategorie kategorien "
    "catégorie catégories categoría categorías",
    "subcategory": "subcategory sub_category",
    "price": "price variant_price selling_price current_price unit_price retail_price "
    "price_amount price_value product_price item_price preis prix precio",
    "regular_price": "regular_price variant_compare_at_price compare_at_price list_price "
    "original_price old_price was_price mrp msrp rrp regulärer_preis tarif_régulier precio_normal",
    "sale_price": "sale_price special_price discounted_price discount_price offer_price "
    "angebotspreis tarif_promo precio_rebajado",
    "sale_starts": "sale_starts date_sale_price_starts",
    "sale_ends": "sale_ends date_sale_price_ends",
    "sale_period": "sale_period sale_price_effective_date",
    "currency": "currency currency_code price_currency währung devise moneda",
    "published": "published published_on_online_store is_published active is_active enabled "
    "veröffentlicht publié publicado",
    "status": "status",
    "description": "description body_html product_description item_description long_description "
    "desc body beschreibung descripción",
    "summary": "summary short_description kurzbeschreibung description_courte descripción_corta",
    "brand": "brand brands brand_name vendor manufacturer maker marke marken marque marques marca "
    "marcas",
    "colour": "colour color colours colors colour_name color_name base_colour base_color farbe "
    "couleur",
    "material": "material materials fabric matière",
    "size": "size sizes available_sizes grösse taille talla",
    "gender": "gender google_shopping_gender target_gender sex",
    "age_group": "age_group google_shopping_age_group",
    "tags": "tags schlagwörter étiquettes etiquetas",
    "url": "url link product_url product_link",
    "in_stock": "in_stock",
    "visibility": "visibility visibility_in_catalog visibility_in_catalogue",
}
_FIELD_AND_RANK = {
    name: (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate(names.split())
}
_PICTURE = re.compile(
    r"((main|primary|featured|product|additional|other|variant|gallery)_)*"
    r"(image|img|picture|pic|photo|thumbnail|bild|bilder|imagen|imágene)s?(_?\d+)?"
    r"(_(url|link|src|path|file|name|filename)s?)*(_?\d+)?"
)
_PRICE_UNIT = re.compile(rf"(?<=price|preis)(_in)?_({'|'.join(CURRENCY_CODES).lower()}|incl?_\w+)$")
_PRIVATE = re.compile(r"(^|_)(cost|margin|wholesale|supplier|purchase|profit|internal)(_|$)")


@functools.lru_cache(4096)
def normalise(name: str) -> str:
    """Turns "Body (HTML)", "g:image_link" and "productName" into lower_case_words."""
    name = unicodedata.normalize("NFKC", name[:200]).strip().removeprefix("g:")
    name = re.sub(r"\(product\.metafields\..*", "", name)
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def field_of(name: str) -> tuple[str, int] | None:
    """The field that a column's name stands for, and how far down that field's names it is."""
    name = _PRICE_UNIT.sub("", normalise(name))
    if picture := _PICTURE.fullmatch(name):
        return "images", int(picture[2] in ("additional", "other", "variant", "gallery"))
    return _FIELD_AND_RANK.get(name)


def attribute_name(name: str) -> str:
    """Our spelling of an attribute or option: "Color" is `colour`."""
    known = field_of(name)
    return known[0] if known else normalise(name)


def is_private(field: str) -> bool:
    """Whether a column holds what a shop would not tell its customers."""
    return bool(_PRIVATE.search(field))


def assign(header: list[str], chosen: Mapping[str, str]) -> dict[int, str]:
    """Gives each named column a field. Only `images` may have several, the main picture's first.

    `chosen` maps fields to the columns that the user named for them.
    """
    wanted = {normalise(column): field for field, column in chosen.items()}
    claims = []
    for index, name in enumerate(header):
        if normalise(name) in wanted:
            claims.append((-1, index, wanted[normalise(name)]))
        elif normalise(name):
            field, rank = field_of(name) or (normalise(name), 99)
            claims.append((rank, index, field))
    fields: dict[int, str] = {}
    taken = set()
    for rank, index, field in sorted(claims):
        if field in taken and (field != "images" or (rank >= 0 and "images" in chosen)):
            field = normalise(header[index])
            field += f"_{index + 1}" if field in taken else ""
        fields[index] = field
        taken.add(field)
    return fields
