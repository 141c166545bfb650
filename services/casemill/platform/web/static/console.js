// What every page does: its address says the whole view, pickers apply at once, and running work refreshes.

import "./selected-words.js";

// A remembered time range goes into the address, and a refused form's address becomes its page's again.
const { address } = document.body.dataset;
if (address) history.replaceState(null, "", address + location.hash);

// Drafts are one person's text, and whoever signs out or in comes by this page.
if (location.pathname === "/signin") sessionStorage.clear();

const refusal = document.querySelector(".refusal");
for (let fold = refusal?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
refusal?.closest("[popover]:not(#menu)")?.showPopover();
refusal?.focus();

function labelCells() {
  for (const table of document.querySelectorAll("table.cards:has(> thead)")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    for (const cell of table.querySelectorAll(":scope > tbody > tr > td")) {
      if (headings[cell.cellIndex]) cell.dataset.label = headings[cell.cellIndex];
    }
  }
}
labelCells();

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-applies]")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  // Work that is done while the form waits says so, and cannot be asked for twice.
  const button = event.submitter;
  if (!button?.dataset.working) return;
  const before = button.textContent;
  setTimeout(() => Object.assign(button, { disabled: true, textContent: button.dataset.working }));
  addEventListener("pagehide", () => Object.assign(button, { disabled: false, textContent: before }), { once: true });
});

document.addEventListener("click", async ({ target }) => {
  for (const open of document.querySelectorAll("details.popover[open]")) open.open = open.contains(target);
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // Without HTTPS a browser has no clipboard to offer, and the selection must do.
  const copied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected: copy it now";
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector("details.popover[open]")?.removeAttribute("open");
  const search = document.querySelector(".search input");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

// A form that was typed in stays as it is, hidden fields included: it still speaks for the state it was opened on.
const typedIn = new WeakSet(refusal?.closest("form") ? [refusal.closest("form")] : []);
document.addEventListener("input", ({ target }) => target.form && typedIn.add(target.form));

function isKept(node) {
  return typedIn.has(node) || (node.matches?.("[data-keep], .refusal") ?? false);
}

function holdsKept(node) {
  return isKept(node) || [...(node.querySelectorAll?.("form, [data-keep]") ?? [])].some(isKept);
}

function kind(node) {
  return [node.nodeName, node.getAttribute?.("id"), node.getAttribute?.("action"), node.classList?.[0]].join();
}

// Changes only what differs, so that focus, open folds and every scroll position stay.
function update(old, fresh) {
  if (isKept(old) || old.isEqualNode(fresh) || fresh.matches?.("[data-unchanged]")) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-expanded") continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  // Children are paired by kind, since a notice that comes or goes must not shift the others.
  const left = [...old.childNodes];
  let previous = null;
  for (const child of [...fresh.childNodes]) {
    const isElement = child.nodeType === Node.ELEMENT_NODE;
    const at = left.findIndex((each, index) => kind(each) === kind(child) && (isElement || index === 0));
    if (at < 0) {
      old.insertBefore(child, previous ? previous.nextSibling : old.firstChild);
      previous = child;
      continue;
    }
    const passed = left.splice(0, at + 1);
    previous = passed.pop();
    passed.filter((each) => !holdsKept(each)).forEach((each) => each.remove());
    // A chart's script has read its values, so only a new element shows new ones.
    if (!previous.matches?.(".figure")) update(previous, child);
    else if (!previous.matches(":hover, :focus")) {
      previous.replaceWith(child);
      previous = child;
    }
  }
  left.filter((each) => !holdsKept(each)).forEach((each) => each.remove());
}

let freshAt = new Date();

// The next refresh that works takes the notice away, as it does whatever the new page lacks.
function markStale(main) {
  if (main.querySelector(":scope > .stale")) return;
  const notice = Object.assign(document.createElement("p"), { className: "stale notice warn", role: "alert" });
  notice.textContent = `This page cannot be refreshed, and was last updated at ${freshAt.toISOString().slice(11, 19)} UTC. `
    + "The server may be down. The page keeps trying.";
  main.prepend(notice);
}

async function refresh(wait) {
  const live = document.querySelector("[data-live]")?.dataset;
  if (!live) return;
  await new Promise((done) => setTimeout(done, Math.max(wait, 1000 * (live.every ?? 0))));
  if (document.hidden) return refresh(wait);
  const main = document.querySelector("main");
  const before = main.textContent;
  try {
    const headers = { "X-Refresh": live.live || "1" };
    const reply = await fetch(location.href, { headers, signal: AbortSignal.timeout(30000) });
    // What was erased, or may no longer be read, must not stay on the screen.
    if (reply.redirected || [401, 403, 404].includes(reply.status)) return location.reload();
    if (reply.ok) {
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      const styles = (page) => [...page.querySelectorAll("link[rel=stylesheet]")];
      document.head.append(...styles(fresh).filter((link) => !styles(document).some((own) => own.isEqualNode(link))));
      update(main, fresh.querySelector("main"));
      document.title = fresh.title;
      labelCells();
      document.dispatchEvent(new Event("refreshed"));
      freshAt = new Date();
    } else markStale(main);
  } catch {
    markStale(main);
  }
  refresh(main.textContent === before ? Math.min(wait * 1.5, 15000) : 2000);
}
refresh(2000);
