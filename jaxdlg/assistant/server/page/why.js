// What lay behind a reply.
import { make } from "./dom.js";
import { label } from "./products.js";

const part = (title, list, rows) => make("section", {},
  make("h3", {}, title), rows.length ? make(list, {}, rows) : make("p.soft", {}, "None"));

/** `listing` is the answer that put the present list on the screen. */
export function reasons(answer, listing) {
  if (!answer) {
    return [make("p.soft", {}, "After each reply, this shows what the assistant understood, "
      + "what it kept from earlier turns, and which facts it took from the catalogue.")];
  }
  const name = (id) => {
    const place = answer.screen.indexOf(id), { title } = answer.products[id];
    return make("span.name", { title }, place >= 0 && make("b", {}, `${place + 1} `), title);
  };
  const own = Object.keys(answer.similarities).length > 0;
  const scores = Object.entries((own ? answer : listing)?.similarities ?? {})
    .filter(([id]) => Object.hasOwn(answer.products, id))
    .sort((a, b) => b[1] - a[1]);
  const scale = Math.max(1, ...scores.map(([, score]) => score));
  const similarity = ([id, score]) => {
    const fill = make("div");
    fill.style.width = `${Math.max(0, score / scale) * 100}%`;
    return make("li", {},
      make("div.pair", {}, name(id), make("span.soft", {}, score.toFixed(2))),
      make("div.bar", {}, fill));
  };
  const fact = ({ item, key, value }) => make("li.fact", {},
    name(item),
    make("div.pair", {},
      make("span.soft", {}, label(key)),
      value === null ? make("i", {}, "not in the catalogue") : make("b", {}, `${value}`)));
  const slot = ({ key, value }) =>
    make("li", {}, make("span.soft", {}, `${label(key)} `), make("b", {}, `${value}`));
  return [
    part("Intentions", "ul.tags", answer.intentions.map((one) => make("li", {}, one))),
    part("Items meant", "ul", answer.selected.map((id) => make("li", {}, name(id)))),
    part("Carried slots", "ul.tags", answer.slots.map(slot)),
    part("Facts used", "ul", answer.facts.map(fact)),
    part(own || !scores.length ? "Similarities" : "Similarities, when listed", "ul", scores.map(similarity)),
  ];
}
