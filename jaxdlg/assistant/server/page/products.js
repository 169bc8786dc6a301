// How products look: in the grid, in a message, and one at a time.
import { make } from "./dom.js";

const ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth"];

export const label = (key) => key.replaceAll("_", " ");

function price({ price, attributes: { currency = "" } }) {
  if (price === null) return "";
  const digits = { minimumFractionDigits: Number.isInteger(price) ? 0 : 2, maximumFractionDigits: 3 };
  return /^[A-Z]{3}$/.test(currency)
    ? price.toLocaleString("en", { style: "currency", currency, ...digits })
    : `${price.toLocaleString("en", digits)} ${currency}`.trim();
}

function picture(src, alt = "") {
  const blank = make("span.picture");
  if (!src) return blank;
  const image = make("img.picture", { src, alt, onerror: () => image.replaceWith(blank) });
  return image;
}

const caption = (title, below) => make("span.caption", {}, make("span.title", {}, title), below);

export function card(product, place, meant, onclick) {
  const shown = price(product);
  const ariaLabel = [`${place + 1}. ${product.title}`, shown, meant && "the one you mean"]
    .filter(Boolean).join(", ");
  return make("li", {},
    make(meant ? "button.card.meant" : "button.card", { onclick, ariaLabel, title: product.title },
      make("span.number", {}, `${place + 1}`),
      meant && make("span.flag", {}, "This one"),
      picture(product.pictures[0]),
      caption(product.title, make("span.price", {}, shown))));
}

export function department({ type, count, example }, onclick) {
  return make("li", {},
    make("button.card", { onclick },
      picture(example.pictures[0]),
      caption(type, make("span.soft", {}, `${count.toLocaleString("en")} in all`))));
}

/** Left out of the tab order when the grid has the same product. */
export function thumbnail(product, view, { meant, listed }, onclick) {
  const { title } = product;
  return make(meant ? "button.meant" : "button",
    { onclick, title, ariaLabel: title, tabIndex: listed ? -1 : 0 }, picture(product.pictures[view]));
}

/** `place` is -1 for a product that is no longer listed, which has no ordinal to ask by. */
export function details(product, place, say, close) {
  const one = `the ${ORDINALS[place]} one`;
  const asks = place < 0 ? [] : [
    ["More like this", `Show me more like ${one}`],
    ["What goes with it?", `What goes with ${one}?`],
    ["I'll take it", `I'll take ${one}`],
  ];
  const { currency, ...attributes } = product.attributes;
  const facts = Object.entries({ price: price(product), type: product.type, ...attributes });
  return make("div", {},
    make("div.pair", {},
      make("h2", { id: "details-title" }, product.title),
      make("button", { onclick: close }, "Close")),
    product.pictures.length > 0 && make("div.gallery", {},
      product.pictures.map((src, view) => picture(src, `View ${view + 1}`))),
    asks.length > 0 && make("div.actions", {},
      asks.map(([name, text]) => make("button", { onclick: () => { close(); say(text); } }, name))),
    make("dl", {}, facts.filter(([, value]) => value).flatMap(([key, value]) =>
      [make("dt", {}, label(key)), make("dd", {}, value)])));
}
