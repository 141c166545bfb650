// The labeling pages. A form with `data-post` is sent to the API as JSON,
// so that a refusal is shown beside what was typed, and nothing typed is lost.

import "./codes.js";
import "./keys.js";
import { dropDrafts, keepDraft, storedDraft } from "./drafts.js";
import { draft, draftOf, fill, form, judgement } from "./form.js";
import { post, watch, work } from "./server.js";

const task = document.getElementById("subject")?.dataset.task;

document.addEventListener("submit", async (event) => {
  const source = event.target;
  const { take } = source.dataset;
  const path = take ? `${form.dataset.post}&take=${take}` : source.dataset.post;
  if (!path || event.submitter?.formMethod === "dialog") return;
  event.preventDefault();
  if (work.sending) return;
  work.sending = true;
  try {
    const flags = source.matches(".flagging");
    await post(path, source === form ? judgement() : flags ? Object.fromEntries(new FormData(source)) : undefined);
    // A task that was skipped or given back keeps its draft.
    if (source === form || take || flags) dropDrafts((each) => each === task);
    document.getElementById(source.dataset.after).submit();
  } catch (error) {
    const problem = source.querySelector("[role=alert]") ?? document.getElementById("problem");
    problem.textContent = error.message;
    problem.hidden = false;
    work.sending = false;
    watch();
  }
});

document.addEventListener("click", ({ target }) => {
  const { open } = target.closest("button")?.dataset ?? {};
  if (open) document.getElementById(open).showModal();
});

if (form) {
  const { purpose, given, lease, renewMs } = form.dataset;
  const stored = storedDraft(task, purpose);
  if (stored || given) fill(stored ?? draftOf(JSON.parse(given)));
  let edited = Boolean(stored);
  const keep = () => !work.sending && form.isConnected && keepDraft(task, purpose, draft());
  for (const edit of ["input", "change"]) {
    form.addEventListener(edit, () => {
      edited = true;
      keep();
    });
  }

  document.addEventListener("click", ({ target }) => {
    const label = target.closest("[data-fill]")?.dataset.fill;
    if (!label || (edited && !confirm("Replace what you have entered with this answer?"))) return;
    fill(draftOf(JSON.parse(label)));
    keep();
    edited = false;
    target.blur();
  });

  // This entry of the history names its lease, so that going back to it opens the same conversation.
  // A request's own label page needs no such name.
  if (lease && location.pathname === "/labeling") {
    const address = new URL(location);
    address.searchParams.set("lease", lease.split("/").pop());
    history.replaceState(null, "", address);
  }

  // Any activity keeps the lease. If it has ended all the same, the label is still taken.
  let renewed = -Infinity;
  const renew = () => {
    if (!lease || work.sending || !form.isConnected || Date.now() - renewed < renewMs) return;
    renewed = Date.now();
    post(`${lease}/renew`).catch(watch);
  };
  for (const activity of ["keydown", "pointerdown", "wheel"]) addEventListener(activity, renew, { passive: true });
}

// A page from the back-forward cache shows a task that has since been labelled, or even withdrawn.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
