// The conversation: what is sent, what is shown, and what outlasts a reload.
import * as api from "./api.js";
import { byId, make } from "./dom.js";
import * as products from "./products.js";
import { reasons } from "./why.js";

const STORE = "jaxdlg-conversation-v1";
const KEPT_TURNS = 30;
const [log, input, dialog] = ["log", "text", "details"].map(byId);

let shop = { departments: [] };
let session = { id: null, turns: [] };
let photo = null; // { blob, url, name }

const lastAnswer = () => session.turns.at(-1)?.answer;

function remember() {
  try {
    sessionStorage.setItem(STORE, JSON.stringify(session));
  } catch {
    // Storage is full or switched off, so a reload starts again.
  }
}

function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(STORE)) ?? session;
  } catch {
    return session;
  }
}

function post(who, ...content) {
  const message = log.appendChild(make(`div.message.${who}`, {}, ...content));
  log.scrollTop = log.scrollHeight;
  return message;
}

function open(product) {
  const place = lastAnswer()?.screen.indexOf(product.id) ?? -1;
  dialog.replaceChildren(products.details(product, place, say, () => dialog.close()));
  dialog.showModal();
}

function postAnswer({ text, items, selected, views, screen, products: known }) {
  const thumbnail = (id, view, meant) =>
    products.thumbnail(known[id], view, { meant, listed: screen.includes(id) }, () => open(known[id]));
  const small = (items.length ? items : selected.filter((id) => !views.includes(id)))
    .map((id) => thumbnail(id, 0, selected.includes(id)));
  const large = views.flatMap((id) => known[id].pictures.map((_, view) => thumbnail(id, view)));
  post("assistant", make("p", {}, text),
    small.length > 0 && make("div.thumbs", {}, small),
    large.length > 0 && make("div.thumbs.views", {}, large));
}

function hints(answer) {
  const listed = answer?.screen ?? [];
  if (!listed.length) return shop.departments.slice(0, 3).map(({ type }) => `Show me ${plural(type)}`);
  const first = answer.products[listed[0]];
  const priced = first.price === null ? [] : ["Anything cheaper?"];
  return ["Show me more", ...priced, "More like the first"];
}

function plural(type) {
  const name = type.toLowerCase();
  return /(ss|ch|sh|x)$/.test(name) ? `${name}es` : /[sy]$|[^a-z]$/.test(name) ? name : `${name}s`;
}

function draw() {
  const answer = lastAnswer(), listed = answer?.screen ?? [], grid = byId("grid");
  const focused = [...grid.querySelectorAll("button")].indexOf(document.activeElement);
  const card = (id, place) => products.card(
    answer.products[id], place, answer.selected.includes(id), () => open(answer.products[id]));
  const department = (one) => products.department(one, () => say(`Show me ${plural(one.type)}`));
  grid.classList.toggle("departments", !listed.length);
  grid.replaceChildren(...(listed.length ? listed.map(card) : shop.departments.map(department)));
  byId("heading").textContent = listed.length ? "On your screen"
    : shop.departments.length ? "What the shop sells" : "Products appear here";
  const listing = session.turns.findLast((turn) => turn.answer.items.length)?.answer;
  byId("reasons").replaceChildren(...reasons(answer, listing));
  byId("hints").replaceChildren(
    ...hints(answer).map((text) => make("button", { onclick: () => say(text) }, text)));
  log.scrollTop = log.scrollHeight;
  if (focused >= 0) (grid.querySelectorAll("button")[focused] ?? input).focus();
  // Focusing the field on a phone would raise its keyboard over the products.
  else if (document.activeElement === document.body && matchMedia("(hover)").matches) input.focus();
}

async function ask(current, text, blob) {
  if (current.id) {
    try {
      return await api.turn(current.id, text, blob);
    } catch (error) {
      if (error.status !== 404 || current !== session) throw error;
      Object.assign(current, { id: null, turns: [] });
      post("notice", "That conversation had expired, so this is a new one.");
    }
  }
  current.id = (await api.call("conversations", { method: "POST" })).id;
  return api.turn(current.id, text, blob);
}

/** Says whether the turn was taken; it is not while another waits. */
function say(text, shown = null) {
  if (log.classList.contains("waiting") || !(text || shown)) return false;
  const current = session;
  log.classList.add("waiting");
  const message = post("shopper", shown && make("img", { src: shown.url, alt: "Your photo" }), text);
  ask(current, text, shown?.blob).then((answer) => {
    if (current !== session) return;
    current.turns = [...current.turns, { text: text || "(a photo)", answer }].slice(-KEPT_TURNS);
    postAnswer(answer);
  }, (error) => {
    if (current !== session) return;
    message.remove();
    post("notice", error.message);
    input.value ||= text;
    attach(photo ?? shown);
  }).finally(() => {
    if (current !== session) return;
    log.classList.remove("waiting");
    remember();
    draw();
  });
  return true;
}

function attach(chosen) {
  photo = chosen;
  byId("attached").hidden = !photo;
  if (!photo) return;
  byId("attached").querySelector("img").src = photo.url;
  byId("attached").querySelector("span").textContent = photo.name;
}

async function choose(file) {
  if (!file) return;
  try {
    const blob = await api.shrink(file);
    attach({ blob, url: URL.createObjectURL(blob), name: file.name });
  } catch {
    post("notice", `${file.name} is not a picture that this browser can read.`);
  }
  input.focus();
}

function begin(chosen) {
  session = chosen;
  log.classList.remove("waiting");
  log.replaceChildren();
  post("assistant", "Tell me what you are looking for, or show me a photo. "
    + "You can point at products as you would in a shop: \u201cthe second one\u201d.");
  for (const { text, answer } of session.turns) {
    post("shopper", text);
    postAnswer(answer);
  }
  remember();
  draw();
}

byId("composer").onsubmit = (event) => {
  event.preventDefault();
  if (!say(input.value.trim(), photo)) return;
  input.value = "";
  attach(null);
};
byId("attach").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => choose(target.files[0]).then(() => { target.value = ""; });
byId("detach").onclick = () => { attach(null); input.focus(); };
byId("explain").onclick = ({ target }) => {
  target.ariaExpanded = document.body.classList.toggle("explaining");
  log.scrollTop = log.scrollHeight;
};
byId("restart").onclick = () => {
  if (session.id) api.call(`conversations/${session.id}`, { method: "DELETE" }).catch(() => {});
  attach(null);
  begin({ id: null, turns: [] });
  input.focus();
};
byId("grid").onkeydown = (event) => {
  const cards = [...byId("grid").querySelectorAll("button")];
  const across = cards.filter((card) => card.offsetTop === cards[0].offsetTop).length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step) return;
  event.preventDefault();
  cards[cards.indexOf(event.target) + step]?.focus();
};
dialog.onclick = ({ target }) => { if (target === dialog) dialog.close(); };
document.onpaste = (event) => choose(event.clipboardData.files[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === input || dialog.open) return;
  event.preventDefault();
  input.focus();
};

begin(recall());
try {
  shop = await api.call("shop");
  input.maxLength = shop.max_characters;
  byId("count").textContent = `${shop.products.toLocaleString("en")} products`;
  draw();
} catch (error) {
  post("notice", error.message);
}
