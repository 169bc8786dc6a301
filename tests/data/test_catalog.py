import csv
import dataclasses
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdlg import cli
from jaxdlg.data.catalog import prices, read_catalog, tables
from jaxdlg.errors import InputError
from jaxdlg.record import Item

A, B = "https://shop.example/w_1,h_2/a.jpg", "https://shop.example/b.jpg"
ROWS = [
    ["Product ID", "Name", "Price", "Color", "Category", "Image URL"],
    [7, "Café <b>Tote</b>", 1249.5, "Red", "Women > Bags", f"{A}, {B}"],
    [8, "Hat", None, None, "Hats", None],
]
RED = {"colour": "Red", "category": "Women > Bags"}
ITEMS = [
    Item("7", "Café <b>Tote</b>", "Bags", 1249.5, (A, B), RED),
    Item("8", "Hat", "Hats", None, (), {"category": "Hats"}),
]


@pytest.fixture
def read(tmp_path):
    def run(text, name="products.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_catalog(tmp_path / name, **options)

    return run


def separated(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(file)
    return file.getvalue()


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
FORMS = {
    "plain.csv": separated(ROWS),
    "excel.csv": "\ufeffsep=;\n" + separated(ROWS, delimiter=";").replace("1249.5", "1.249,50"),
    "titled.csv": separated([["Products, spring"], [], ROWS[0], [""] * 6, *ROWS[1:], ROWS[0]]),
    "frame.csv": separated(ROWS, lineterminator="\r").replace("\r7,", "\r7.0,"),
    "tabs.tsv": separated([[name.upper() for name in ROWS[0]], *ROWS[1:]], delimiter="\t"),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "list.json": json.dumps({"products": RECORDS}, indent=1),
    "book.xlsx": workbook([["Products"], *ROWS]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_products(read, name):
    assert read(FORMS[name], name).items == ITEMS


def test_command_prints_what_can_be_read_again(read, capsys):
    cli.main(["catalog", str(read(FORMS["plain.csv"]).path)])
    printed = capsys.readouterr().out
    assert json.loads(printed.splitlines()[1])["price"] is None
    assert read(printed, "again.jsonl").items == ITEMS


def test_shopify(read):
    catalog = read(
        "Handle,Title,Body (HTML),Vendor,Published,Status,Option1 Name,Option1 Value,"
        "Variant Price,Variant Compare At Price,Image Src,Variant Grams\n"
        f"tee,Tee,<style>p{{}}</style><p>S<b>of</b>t</p>&amp; warm,Corvo,TRUE,active,Color,Red,"
        f'25,,"{A}",90\n'
        "tee,,,,,,,Blue,19.50,30,,90\n"
        f"tee,,,,,,,,,,{B},\n"
        "cap,Cap,,,true,active,Title,Default Title,5,,,\n"
        "new,New,,,true,draft,Size,S,9,,,\n"
        "new,,,,,,,M,9,,,\n"
        "old,Old,,,false,active,,,9,,,\n"
    )
    told = {"brand": "Corvo", "colour": "Red; Blue", "description": "Soft & warm"}
    range_ = {"regular_price": "30", "highest_price": "25"}
    assert catalog.items == [
        Item("tee", "Tee", "", 19.5, (A, B), told | range_),
        Item("cap", "Cap", "", 5),
    ]
    assert "Left out (2): draft or unpublished product: line 6; line 8" in catalog.summary()
    assert catalog.unused == ["Variant Grams"]


@pytest.mark.parametrize(
    "header",
    [
        "ID,Type,SKU,Name,Published,Sale price,Regular price,Categories,Parent,"
        "Attribute 1 name,Attribute 1 value(s),Date sale price ends",
        "ID,Tipo,SKU,Nombre,Publicado,Precio rebajado,Precio normal,Categorías,Superior,"
        "Nombre del atributo 1,Valor(es) del atributo 1,Date sale price ends",
    ],
)
def test_woocommerce(read, header):
    catalog = read(
        f"{header}\n"
        "2,variation,,Tee - S,1,15,20,,id:1,Size,S,2999-01-01\n"
        '1,variable,tee,Tee &amp; Co,1,,,"Sale, Clothing > Tees",,Size,"S, M",\n'
        "3,variation,,Tee - M,1,5,22,,tee,Size,M,2001-01-01\n"
        "4,variation,,Tee - M,0,,1,,tee,Size,M,\n"
        "5,variable,soon,Soon,'-1,,,,,,,\n"
        "6,variation,,Soon - S,1,,9,,soon,,,\n"
        "7,variation,,Lost,1,,9,,id:99,,,\n"
    )
    (item,) = catalog.items
    assert (item.id, item.title, item.type, item.price) == ("1", "Tee & Co", "Tees", 15)
    assert (item.attributes["size"], item.attributes["highest_price"]) == ("S; M", "22")
    assert sorted(problem.place for problem in catalog.left_out) == ["line 5", "line 6", "line 8"]


def test_google_feed(read):
    entries = "".join(
        f"<item><g:id>{size}</g:id><title>Rain Coat - {size}</title><g:size>{size}</g:size>"
        f"<g:item_group_id>coat</g:item_group_id><g:price>80.00 EUR</g:price>{sale}"
        f"<g:shipping><g:price>4 EUR</g:price></g:shipping>"
        f"<g:additional_image_link>{B}</g:additional_image_link><g:image_link>{A}</g:image_link>"
        "</item>"
        for size, sale in [("S", ""), ("M", "<g:sale_price>60.00 EUR</g:sale_price>")]
    )
    feed = f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{entries}</channel></rss>'
    told = {"size": "S; M", "currency": "EUR", "regular_price": "80", "highest_price": "80"}
    assert read(feed, "feed.xml").items == [Item("coat", "Rain Coat", "", 60, (A, B), told)]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("fashion/products.csv", 1000),
        ("shop-exports/shopify-bakery.csv", 24),
        ("shop-exports/shopify-theme-bicycles.csv", 226),
        ("shop-exports/woocommerce-repeated-rows.csv", 18),
        ("shop-exports/google-apparel.xml", 73),
    ],
)
def test_real_files(real_data, name, count):
    items = read_catalog(real_data(name)).items
    assert len({item.id for item in items}) == len(items) == count
    assert all(item.title and item.type and item.images for item in items)
    assert not any("<p" in item.attributes.get("description", "") for item in items)


@pytest.mark.parametrize(
    ("text", "price", "currency"),
    [
        ("$1,299.00", 1299, "$"),
        ("1 299,5 €", 1299.5, "EUR"),
        ("Rs. 1,23,456", 123456, "Rs."),
        ("CHF 1'299.-", 1299, "CHF"),
        ("\uff11\uff12 usd", 12, "USD"),
        ("0.125", 0.125, None),
        ("1,299", 1299, None),
        ("10-20", None, None),
        ("-5", None, None),
        ("inf", None, None),
        ("call us", None, None),
    ],
)
def test_prices(read, text, price, currency):
    catalog = read(separated([["title", "price"], ["Hat", text]]))
    assert (catalog.items[0].price, catalog.items[0].attributes.get("currency")) == (
        price,
        currency,
    )
    assert bool(catalog.notes) == (price is None or text == "1,299")


def test_an_ambiguous_price_needs_evidence_or_the_option(read):
    text = "title;Price (EUR)\nSofa;1.250\n"
    with pytest.raises(InputError, match=r"line 2, '1\.250'.*--decimal"):
        read(text)
    assert read(text, decimal=".").items[0].price == 1.25
    assert read(f"{text}Lamp;9,99").items[0].price == 1250
    assert read(f"{text}Lamp;9,99").items[0].attributes == {"currency": "EUR"}
    assert read('{"title": "Nail", "price": 1.125}', "a.jsonl").items[0].price == 1.125


@given(st.integers(0, 10**11), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_spelling(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert set(prices.readings(text).values()) == {cents / 100}


def test_named_columns_win_and_costs_stay_private(read):
    text = "Was,Name,Wieviel,Ton,Cost price\nHut,Ann,5,rot,2\n"
    chosen = {"title": "was", "price": "Wieviel", "color": "Ton"}
    (item,) = read(text, columns=chosen).items
    assert (item.title, item.price, item.attributes) == ("Hut", 5, {"colour": "rot", "name": "Ann"})
    with pytest.raises(InputError, match="no column 'Preis' for price"):
        read(text, columns={"price": "Preis"})


def test_made_ids_outlast_sorting_and_repricing(read):
    first = read("title,price\nHat,1\nBag,2\nBag,3").items
    second = read("title,price\nCap,4\nBag,9\nHat,8").items
    assert len({item.id for item in first}) == 3
    assert [first[0].id, first[1].id] == [second[2].id, second[1].id]


def test_doubtful_rows_are_reported(read):
    catalog = read("id,title,price\n1,Hat,5\n1,Bag,6\n2,Cap, red,7\n3,,8\n4,Tie")
    assert [item.title for item in catalog.items] == ["Hat", "Tie"]
    assert sorted(problem.place[:6] for problem in catalog.left_out) == [
        f"line {n}" for n in (3, 4, 5)
    ]
    assert [note.place for note in catalog.notes] == ["line 6"]


def test_pictures_stay_inside_their_folder(read, tmp_path):
    images = tmp_path.resolve() / "shop" / "images"
    images.mkdir(parents=True)
    for file in images / "a, b.jpg", images / "notes.txt", tmp_path / "private.jpg":
        file.touch()
    (images / "link.jpg").symlink_to(tmp_path / "private.jpg")
    names = ["a, b.jpg", "images\\a, b.jpg", "notes.txt", "../private.jpg", "images/link.jpg"]
    rows = [["title", "image"], *([n, n] for n in [*names, str(tmp_path / "private.jpg")])]
    catalog = read(separated(rows), "shop/products.csv")
    assert [item.images for item in catalog.items] == [(str(images / "a, b.jpg"),)] * 2 + [()] * 4
    assert len(catalog.notes) == 4
    assert read_catalog(catalog.path, pictures=tmp_path).items[-1].images


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no products"),
        ("a.csv", "x,y\n1,2", "--column title="),
        ("a.csv", 'title,price\nHat,1\n"Bag,2\nCap,3', "line 3: a quote is never closed"),
        ("a.csv", b"title\nCaf\xe9", "line 2: not UTF-8"),
        ("a.jsonl", '{"title": "a"}\n{"title": ', "line 2"),
        ("a.json", "[" * 100_000, "too deep"),
        ("a.xml", "<rss><item>", "not valid XML"),
        ("a.xml", '<!DOCTYPE r [<!ENTITY a "b">]><r>&a;</r>', "entities"),
        ("a.xlsx", "title\nHat", "xlsx"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_a_message(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_size_limit_covers_what_a_workbook_unpacks_to(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", len(FORMS["book.xlsx"]))
    with pytest.raises(InputError, match="unpacks"):
        read(FORMS["book.xlsx"], "a.xlsx")


@given(st.sampled_from([name for name in FORMS if name != "book.xlsx"]), st.data())
def test_damaged_files_give_products_or_a_message(tmp_path_factory, name, data):
    place = data.draw(st.integers(0, len(FORMS[name])))
    noise = data.draw(st.text('",;\n\0{}[]:.9e-', max_size=4))
    path = tmp_path_factory.getbasetemp() / name
    path.write_text(FORMS[name][:place] + noise + FORMS[name][place + 2 :], encoding="utf-8")
    try:
        items = read_catalog(path).items
    except InputError as error:
        assert name in str(error)
    else:
        assert json.dumps([*map(dataclasses.asdict, items)], allow_nan=False)
        assert all(item.id and item.title for item in items)
