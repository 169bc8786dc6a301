"""The API's requests and responses, from which its OpenAPI description is made."""

from collections import Counter
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from jaxdlg.data.shop import Shop
from jaxdlg.record import Item

DEPARTMENTS = 12


class Problem(BaseModel):
    detail: str = Field(description="What went wrong, in a sentence.")


class Health(BaseModel):
    status: str = "ok"
    products: int
    conversations: int = Field(description="How many are open.")
    waiting: int = Field(description="Turns in the queue.")


class Opened(BaseModel):
    id: str = Field(description="Whoever has it can carry the conversation on.")


class Message(BaseModel):
    text: str = Field(description="What the shopper says.", examples=["Show me red bags"])


class Product(BaseModel):
    id: str
    title: str
    type: str
    price: float | None
    attributes: dict[str, str]
    pictures: list[str] = Field(description="URLs relative to the page, the main picture first.")

    @classmethod
    def of(cls, item: Item) -> "Product":
        # `v` changes with the picture, so browsers may keep what they fetched.
        queries = ({"id": item.id, "view": n, "v": name[:8]} for n, name in enumerate(item.images))
        return cls(
            id=item.id,
            title=item.title,
            type=item.type,
            price=item.price,
            attributes=dict(item.attributes),
            pictures=[f"api/picture?{urlencode(query)}" for query in queries],
        )


class Department(BaseModel):
    type: str
    count: int
    example: Product


class Overview(BaseModel):
    products: int
    departments: list[Department] = Field(description="The commonest types of product.")
    max_characters: int = Field(description="The longest message.")

    @classmethod
    def of(cls, shop: Shop, max_characters: int) -> "Overview":
        examples: dict[str, Item] = {}
        for item in shop.items:
            if not examples.setdefault(item.type, item).images and item.images:
                examples[item.type] = item
        counts = Counter(item.type for item in shop.items if item.type)
        departments = [
            Department(type=type, count=count, example=Product.of(examples[type]))
            for type, count in counts.most_common(DEPARTMENTS)
        ]
        return cls(products=len(shop.items), departments=departments, max_characters=max_characters)


class Slot(BaseModel):
    key: str
    value: Any


class Fact(BaseModel):
    item: str
    key: str
    value: Any = Field(description="Null where the catalogue lacks it.")


class Answer(BaseModel):
    text: str
    items: list[str] = Field(description="The ids of a new list, in order; empty if there is none.")
    screen: list[str] = Field(description="The ids listed now, which ordinals count.")
    selected: list[str] = Field(description="The ids that the shopper meant.")
    views: list[str] = Field(description="The ids whose other pictures were asked for.")
    intentions: list[str]
    slots: list[Slot] = Field(description="The wishes that hold after this turn.")
    facts: list[Fact] = Field(description="What the text took from the catalogue.")
    similarities: dict[str, float] = Field(description="By id, cosines with the looks asked for.")
    products: dict[str, Product] = Field(description="Every product named above, by id.")

    @classmethod
    def of(cls, reply: dict[str, Any], screen: tuple[str, ...], shop: Shop) -> "Answer":
        named = [*screen, *(fact["item"] for fact in reply["facts"])]
        named += [id for key in ("items", "selected", "views", "similarities") for id in reply[key]]
        products = {id: Product.of(shop.items[shop.row[id]]) for id in dict.fromkeys(named)}
        return cls(**reply, screen=list(screen), products=products)
