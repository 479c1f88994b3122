// Records' text reaches the page only through `append` and `textContent`, so it stays text.
const $ = id => document.getElementById(id);
const LABELS = ["yes", "no", "unsure"];
const KEYS = { y: "yes", n: "no", u: "unsure", z: "undo" };
const LOST = "rayem does not answer. Every earlier answer is kept: run the same command again, and open its new address.";
let state = {}, isSending = false, timer, latest = 0;

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function records({ fields, pictures }) {
  const row = (name, cells) => element("tr", [element("th", [name], { scope: "row" }), ...cells]);
  const value = pieces => element("td", pieces.map(([text, differs]) => differs ? element("mark", [text]) : text), { dir: "auto" });
  const picture = number => element("td", [element("img", [], { src: `picture/${number}`, alt: "No picture" })]);
  const rows = fields.map(({ name, values }) => row(name, values.map(value)));
  return element("table", pictures.length ? [row("picture", pictures.map(picture)), ...rows] : rows);
}

async function ask(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  try {
    const response = await fetch(path, post);
    if (response.ok) return await response.json();
  } catch {}
  say($("problem"), LOST);
}

function say(paragraph, text) {
  paragraph.textContent = text ?? "";
  paragraph.hidden = !text;
}

function heading({ busy, finished, question, problem }) {
  if (finished) return "The clusters are made.";
  if (busy) return "Working on the whole table. This takes about as long as resolving it…";
  if (!question) return problem ? "No question can be asked." : "All questions are answered.";
  return question.completes ? "Is this entity complete?" : "Are these two records the same entity?";
}

function hint(question) {
  if (question?.again) return "You have answered this before, and your answers contradict each other. Please look again.";
  if (question?.completes) return "No candidate is left. Search for its name and other words before you say yes.";
}

function show(next) {
  const { question, finished, busy, entities: [complete, wanted] } = next;
  if (question?.id !== state.question?.id) {
    $("pair").replaceChildren(...(question && !question.completes ? [records(question)] : []));
    $("pair").dataset.question = question?.id ?? "";
    $("found").replaceChildren();
  }
  state = next;
  Object.assign($("progress"), { max: next.wanted + wanted || 1, value: next.answered + complete });
  $("count").textContent = `${next.answered} of ${next.wanted} answers` + (wanted ? `, and ${complete} of ${wanted} entities.` : ".");
  $("estimate").textContent = next.estimate;
  $("heading").textContent = heading(next);
  say($("hint"), hint(question));
  for (const label of LABELS) $(label).disabled = !question || (question.completes && label !== "yes");
  $("undo").disabled = busy || !next.last;
  $("finish").disabled = busy;
  $("finish").textContent = question || busy ? "Stop, and make the clusters" : "Make the clusters and the report";
  $("entity").hidden = !question?.entity;
  $("confirmed").replaceChildren(...(question?.entity ?? []).map(records));
  $("controls").hidden = $("footer").hidden = !!finished;
  $("end").hidden = !finished;
  if (finished) {
    $("folder").textContent = finished.folder;
    $("next").textContent = finished.next;
    $("advice").hidden = !finished.next;
    $("report").src = "report";
  }
}

// A reply that a later request has overtaken is dropped. A problem stays in view until the reviewer acts again.
async function update(path = "state", body) {
  const turn = ++latest;
  clearTimeout(timer);
  const next = await ask(path, body);
  if (!next || turn !== latest) return next;
  show(next);
  if (body || next.problem) say($("problem"), next.problem);
  if (!next.finished) timer = setTimeout(update, next.busy ? 0 : 2000);
  return next;
}

// A key that is pressed while an answer is on its way would answer a pair that nobody has seen.
async function send(path, body) {
  if (isSending) return;
  isSending = true;
  const reply = await update(path, body);
  isSending = false;
  if (!body.change && $("history").open) listEarlier(true);
  return reply && !reply.problem;
}

function earlier(answer) {
  const buttons = LABELS.map(label => element("button", [label], {
    ariaPressed: String(label === answer.label),
    async onclick() {
      if (!await send("answer", { question: answer.id, label, change: true })) return;
      for (const button of buttons) button.ariaPressed = String(button === this);
    },
  }));
  return element("article", [records(answer), ...buttons]);
}

async function listEarlier(anew) {
  const answers = await ask(`answers?skip=${anew ? 0 : $("earlier").children.length}`) ?? [];
  $("earlier")[anew ? "replaceChildren" : "append"](...answers.map(earlier));
  $("older").hidden = !answers.length;
}

for (const label of LABELS) $(label).onclick = () => send("answer", { question: state.question.id, label });
$("undo").onclick = () => send("undo", { question: state.last });
$("finish").onclick = () => send("finish", {});
$("older").onclick = () => listEarlier(false);
$("history").ontoggle = () => $("history").open && listEarlier(true);
$("search").onsubmit = async event => {
  event.preventDefault();
  const found = await ask(`search?${new URLSearchParams({ text: $("words").value })}`) ?? [];
  const add = ({ id }) => element("button", ["Add it to the entity"], { onclick: () => send("answer", { question: id, label: "yes" }) });
  $("found").replaceChildren(...found.length ? found.map(each => element("article", [records(each), add(each)])) : ["No other record has all these words."]);
};
document.onkeydown = event => {
  const key = event.key.toLowerCase();
  if (key === "escape") return document.activeElement.blur();
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target === $("words")) return;
  if (KEYS[key]) $(KEYS[key]).click();
  if (key === "e") $("history").open = !$("history").open;
  if (key === "/" && !$("entity").hidden) {
    event.preventDefault();
    $("words").focus();
  }
};
update();
