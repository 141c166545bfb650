// Talking to the server, and taking text off the screen once it is withdrawn or its reader's access has ended.

import { draftedTasks, dropDrafts, reader } from "./drafts.js";

const WATCH_MS = 15_000;
export const work = { sending: false };

export async function post(path, value) {
  const body = value && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(value) };
  const reply = await fetch(path, { method: "POST", ...body }).catch(() => {
    throw new Error("The server did not answer. It is safe to try again.");
  });
  if (!reply.ok) {
    const { error } = await reply.json().catch(() => ({}));
    if (error && reply.status === 503) throw new Error(`That did not go through. Try again in a moment. For an admin: ${error}`);
    throw new Error(error ?? `The server answered ${reply.status}. It is safe to try again.`);
  }
}

export async function watch() {
  const shown = document.getElementById("subject")?.dataset.task;
  const asked = [...new Set([shown, ...draftedTasks()])].filter(Boolean);
  if (!asked.length || work.sending || document.hidden) return;
  const query = new URLSearchParams(asked.map((task) => ["task", task]));
  const reply = await fetch(`/labeling/showable?${query}`, { redirect: "manual" }).catch(() => null);
  const answer = reply?.ok ? await reply.json().catch(() => null) : null;
  const signedOut = answer ? answer.reader !== reader : reply?.type === "opaqueredirect" || [401, 403].includes(reply?.status);
  if (work.sending || !(answer || signedOut)) return;
  const isGone = (task) => signedOut || (asked.includes(task) && !answer.tasks.includes(task));
  dropDrafts(isGone);
  const notice = document.getElementById(signedOut ? "signed-out" : "withdrawn");
  if (!notice || !isGone(shown)) return;
  document.getElementById("flag")?.remove();
  document.querySelector(".workbench").replaceWith(notice.content);
  document.querySelector(".empty button")?.focus();
}

setInterval(watch, WATCH_MS);
document.addEventListener("visibilitychange", watch);
if (draftedTasks().length) watch();
