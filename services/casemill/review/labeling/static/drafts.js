// What was typed and not yet submitted. It has not been redacted, so it stays in this tab and never reaches the server.

const KEY = "casemill.drafts";
const MOST = 50;
export const reader = document.querySelector("meta[name=reader]").content;

const all = () => JSON.parse(sessionStorage.getItem(KEY) ?? "[]");

function store(drafts) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(drafts));
  } catch {
    if (drafts.length > 1) store(drafts.slice(1)); // the tab's storage is full, so the oldest goes
  }
}

export const draftedTasks = () => all().map((each) => each.task);
export const dropDrafts = (isGone) => store(all().filter((each) => !isGone(each.task)));
export const storedDraft = (task, purpose) => all().find((each) => each.task === task && each.purpose === purpose)?.draft;

export function keepDraft(task, purpose, draft) {
  const others = all().filter((each) => each.task !== task || each.purpose !== purpose);
  store([...others, { reader, task, purpose, draft }].slice(-MOST));
}

store(all().filter((each) => each.reader === reader));
