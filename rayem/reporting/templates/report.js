// The report's behaviour. Users' text only ever reaches the page through textContent.
const FIRST_ROWS = 25, FIRST_MISTAKES = 12, PRINTED_ROWS = 200, SHORT_WORD = 16, NARROWEST_PANEL = 120;
const narrow = matchMedia("screen and (max-width: 720px)");
const matcherMenu = document.getElementById("matcher"), groupMenu = document.getElementById("group");
const views = new Map();
let isPrinting = false;
const count = number => number.toLocaleString("en");
const isShown = element => !element.closest("[hidden]");

// Give each cell its column's name for the narrow layout, and let only cells with a long word break inside words.
function describeCells(table) {
  const names = [...table.querySelectorAll("thead th")].map(heading => heading.textContent);
  for (const cell of table.querySelectorAll("td")) {
    cell.dataset.name = names[cell.cellIndex];
    cell.classList.toggle("short", cell.textContent.split(/\s/).every(word => word.length <= SHORT_WORD));
  }
}

function scaleWidths(spec, factor) {
  if (typeof spec.width === "number") spec.width = Math.max(NARROWEST_PANEL, Math.floor(spec.width * factor));
  for (const part of [spec.spec, spec.layer, spec.vconcat].flat().filter(Boolean)) scaleWidths(part, factor);
}

// Draw a chart, and draw it again with narrower panels if it is wider than the page, so that its text keeps its size.
async function drawChart(place) {
  const spec = JSON.parse(place.previousElementSibling.textContent);
  if (narrow.matches) {
    if (spec.facet) spec.columns = 1;
    spec.config.legend.columns = 1;
  }
  for (let attempt = 0; attempt < 3; attempt++) {
    views.get(place)?.finalize();
    const {view} = await vegaEmbed(place, structuredClone(spec), {actions: false, renderer: "svg"});
    views.set(place, view);
    const drawn = Number(place.querySelector("svg").getAttribute("width")), excess = drawn - place.clientWidth;
    if (excess <= 0) break;
    const panel = (spec.spec ?? spec.vconcat?.[0] ?? spec), width = panel.width ?? panel.layer[0].width;
    const columns = Math.max(1, Math.min(spec.columns ?? 1, Math.floor(drawn / width)));
    scaleWidths(spec, 1 - (excess + 2) / (columns * width));
  }
  markGroup(place);
  place.dataset.drawn = "yes";
}

function markGroup(place) {
  if (place.id.startsWith("chart-disparities")) views.get(place)?.signal("chosen_group", groupMenu.value).runAsync();
}

function drawCharts() {
  for (const place of [...document.querySelectorAll(".chart:not([data-started])")].filter(isShown)) {
    place.dataset.started = "yes";
    drawChart(place).catch(console.error);
  }
}

// Show the first items, with a count and a button for the rest. Returns the function that shows them anew.
function paged(box, first, printed, noun, whereNone, items, show) {
  const status = box.querySelector("[role=status]"), button = status.nextElementSibling;
  let most = first;
  const refresh = () => {
    const all = items();
    const limit = isPrinting ? Math.max(most, printed) : most;
    show(all.slice(0, limit));
    button.hidden = all.length <= limit;
    const rest = isPrinting ? " The file report.html has the rest." : "";
    status.textContent = !all.length ? whereNone() : button.hidden ? "" : `These are ${limit} of ${count(all.length)} ${noun}.${rest}`;
  };
  button.onclick = () => { most = Infinity; refresh(); };
  return refresh;
}

function listing(box) {
  const {columns, rows} = JSON.parse(box.querySelector("script").textContent);
  const table = box.querySelector("table"), filter = box.querySelector("input");
  const value = text => parseFloat((text ?? "").replaceAll(",", ""));
  let order = () => 0;
  const matching = () => rows
    .filter(row => !groupMenu.value || row[0] === groupMenu.value)
    .filter(row => row.join(" ").toLowerCase().includes(filter.value.toLowerCase()))
    .sort(order);
  const refresh = paged(box, FIRST_ROWS, PRINTED_ROWS, "rows", () => "No row matches the chosen group and the filter.", matching, shown => {
    table.tBodies[0].replaceChildren();
    for (const row of shown) {
      const line = table.tBodies[0].insertRow();
      for (const text of row) line.insertCell().textContent = text;
    }
    describeCells(table);
  });
  columns.forEach((name, column) => {
    const heading = table.tHead.rows[0].appendChild(document.createElement("th"));
    const button = Object.assign(heading.appendChild(document.createElement("button")), {textContent: name});
    button.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      order = (a, b) => {
        const [x, y] = [a, b].map(row => column ? value(row[column]) : NaN);
        if (isNaN(x) !== isNaN(y)) return isNaN(x) ? 1 : -1;
        return sign * (isNaN(x) ? (a[column] ?? "").localeCompare(b[column] ?? "", "en", {numeric: true}) : x - y);
      };
      refresh();
    };
  });
  filter.oninput = refresh;
  filter.parentElement.hidden = rows.length < 8;
  return refresh;
}

function mistakes(box) {
  const cards = [...box.querySelectorAll(".mistake")];
  const matching = () => cards.filter(card => !groupMenu.value || JSON.parse(card.dataset.groups).includes(groupMenu.value));
  const isFlawless = () => JSON.parse(box.dataset.flawless).includes(groupMenu.value);
  const none = () => isFlawless() ? "The labels show no mistake in this group." : "The run holds no example of a mistake in this group.";
  return paged(box, FIRST_MISTAKES, FIRST_MISTAKES, "mistakes", none, matching, shown => {
    const chosen = new Set(shown);
    for (const card of cards) card.hidden = !chosen.has(card);
  });
}

const refreshers = [
  ...[...document.querySelectorAll(".listing")].map(listing),
  ...[...document.querySelectorAll(".mistakes")].map(mistakes),
];

// The address holds the choices, so that a reload or a shared link keeps them.
function readChoices() {
  const chosen = new URLSearchParams(location.hash.slice(1));
  for (const menu of [matcherMenu, groupMenu].filter(Boolean)) {
    menu.selectedIndex = Math.max(0, [...menu.options].findIndex(option => option.value === chosen.get(menu.id)));
  }
}

function offerGroups() {
  const unlisted = new Set(JSON.parse(document.querySelector(".matcher:not([hidden])")?.dataset.unlisted ?? "[]"));
  for (const option of groupMenu?.options ?? []) option.disabled = unlisted.has(option.value);
  if (unlisted.has(groupMenu?.value)) groupMenu.value = "";
}

function applyChoices() {
  document.querySelectorAll(".matcher").forEach((part, number) => part.hidden = number !== matcherMenu.selectedIndex);
  offerGroups();
  refreshers.forEach(refresh => refresh());
  views.forEach((_, place) => markGroup(place));
  drawCharts();
}

document.querySelectorAll("table:not(.sorts):has(thead)").forEach(describeCells);
document.querySelector(".choices")?.addEventListener("change", () => {
  applyChoices();
  location.replace("#" + new URLSearchParams({matcher: matcherMenu.value, group: groupMenu.value}));
});
window.onhashchange = () => { readChoices(); applyChoices(); };

// Paper cannot open a section or page through a table, so they are opened for it, and closed again afterwards.
const closedSections = [];
window.onbeforeprint = () => {
  closedSections.push(...document.querySelectorAll("details:not([open])"));
  for (const section of closedSections) section.open = true;
  isPrinting = true;
  refreshers.forEach(refresh => refresh());
};
window.onafterprint = () => {
  for (const section of closedSections.splice(0)) section.open = false;
  isPrinting = false;
  refreshers.forEach(refresh => refresh());
};
narrow.onchange = () => {
  for (const place of document.querySelectorAll(".chart")) ["started", "drawn"].forEach(name => delete place.dataset[name]);
  drawCharts();
};
readChoices();
applyChoices();
