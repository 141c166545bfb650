// The waterfall: a step opens in place, and folds away the steps within it. Without this, each is a link.

const waterfall = document.querySelector(".waterfall");
const rows = [...document.querySelectorAll(".step[data-step]")];
const tools = document.querySelector(".step-tools");
const panel = () => document.getElementById("step");

function show() {
  const words = tools?.querySelector("[type=search]").value.trim().toLowerCase();
  const errors = tools?.querySelector("[type=checkbox]")?.checked;
  let foldedAt = Infinity;
  for (const row of rows) {
    const depth = Number(row.dataset.depth);
    if (depth <= foldedAt) foldedAt = row.querySelector("[aria-expanded=false]") ? depth : Infinity;
    const matches = (!errors || row.matches(".failed")) && row.firstElementChild.textContent.toLowerCase().includes(words ?? "");
    row.hidden = words || errors ? !matches : depth > foldedAt;
    if (row.ariaCurrent && panel()) panel().hidden = row.hidden;
  }
}

function remember(step) {
  const address = new URL(location);
  if (!address.pathname.startsWith("/requests/")) return;
  address.searchParams.delete("did");
  step ? address.searchParams.set("step", step) : address.searchParams.delete("step");
  history.replaceState(null, "", address);
}

async function select(row) {
  const wasOpen = row.ariaCurrent;
  rows.forEach((each) => (each.ariaCurrent = null));
  if (wasOpen) return panel()?.remove(), remember(null);
  row.ariaCurrent = "true";
  const reply = await fetch(`${waterfall.dataset.panel}?step=${row.dataset.step}`).catch(() => null);
  if (!reply?.ok || reply.redirected) return location.assign(row.querySelector("a").href); // the page says why
  const loaded = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("step");
  if (!row.ariaCurrent) return; // another was clicked meanwhile
  panel()?.remove();
  row.after(loaded);
  remember(row.dataset.step);
  loaded.scrollIntoView({ block: "nearest" });
  row.scrollIntoView({ block: "nearest" });
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (event.metaKey || event.ctrlKey || event.shiftKey) return;
  const row = target.closest(".step[data-step]");
  if (target.matches("button.fold")) {
    target.ariaExpanded = target.ariaExpanded === "false";
    show();
  } else if (target.dataset.fold) {
    // The outermost step stays open, so that what it holds can still be seen.
    const sole = rows.filter((each) => each.dataset.depth === "0").length === 1 && rows[0];
    for (const fold of waterfall.querySelectorAll("button.fold")) {
      fold.ariaExpanded = target.dataset.fold === "false" || fold.closest(".step") === sole;
    }
    show();
  } else if (row) {
    event.preventDefault();
    select(row);
  }
});

// The arrow keys walk the steps, and Enter opens one.
waterfall?.addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const shown = rows.filter((row) => !row.hidden);
  const at = shown.indexOf(event.target.closest(".step"));
  if (!move || at < 0) return;
  event.preventDefault();
  shown[at + move]?.querySelector("a").focus();
});

tools?.addEventListener("input", show);
if (tools) tools.hidden = false;
const current = rows.find((row) => row.ariaCurrent);
if (current) waterfall.scrollTop = current.offsetTop - 120;

// A page from the back-forward cache may show text that has since been withdrawn.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
