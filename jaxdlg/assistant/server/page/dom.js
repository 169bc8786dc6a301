export const byId = (id) => document.getElementById(id);

/** An element from "tag.class". Strings become text nodes, so no data is ever read as markup. */
export function make(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}
