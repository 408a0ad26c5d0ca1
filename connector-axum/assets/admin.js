// Every page works without this file. It adds refreshing in place, copy buttons, and keeping what was typed where the
// server cannot: secrets, large files, and drafts that the browser went away from.

const REFRESH_MS = 5000;
const DRAFT_MS = 300;
const NO_ANSWER = "The server did not answer. Nothing that you typed is lost; try again.";

/** @param {Response} response */
async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refresh() {
  const live = document.querySelector("main[data-refreshes] #live:not([data-settled])");
  const busy = () => live?.querySelector(":focus-visible") || document.getSelection()?.isCollapsed === false;
  if (live && !document.hidden && !document.querySelector("#refreshing:not(:checked)") && !busy()) {
    const page = await fetch(location.href, { signal: AbortSignal.timeout(30_000) }).then(pageOf).catch(() => null);
    const fresh = page?.getElementById("live");
    document.getElementById("stale")?.toggleAttribute("hidden", Boolean(fresh));
    if (fresh && fresh.innerHTML !== live.innerHTML && !busy()) live.replaceWith(fresh);
    const badges = page?.getElementById("badges");
    if (badges) document.getElementById("badges")?.replaceWith(badges);
  }
  setTimeout(refresh, REFRESH_MS);
}

/** @param {ParentNode} root */
function controlsIn(root) {
  return [...root.querySelectorAll("input, textarea, select")].filter(
    (it) => it instanceof HTMLInputElement || it instanceof HTMLTextAreaElement || it instanceof HTMLSelectElement,
  );
}

/**
 * Secrets and files by their field's name, until their form has been carried out.
 * @type {Map<string, string | FileList>}
 */
const carried = new Map();

/**
 * A browser does not read a file that was saved again after it was chosen.
 * @param {HTMLFormElement} form
 */
async function dropChangedFiles(form) {
  for (const input of form.querySelectorAll("input")) {
    const reads = [...(input.files ?? [])].map((file) => file.slice(0, 1).arrayBuffer());
    if (!(await Promise.all(reads).catch(() => null))) {
      input.value = "";
      carried.delete(input.name);
      input.dispatchEvent(new Event("change", { bubbles: true }));
      return true;
    }
  }
  return false;
}

/**
 * Shows the answer in place of this page, which therefore stays if there is none.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submitInPlace(form, button) {
  const body = new FormData(form, button);
  for (const control of controlsIn(form)) {
    if (control.matches("[data-secret]")) carried.set(control.name, control.value);
    if (control instanceof HTMLInputElement && control.files?.length) carried.set(control.name, control.files);
  }
  for (const [name, value] of carried) {
    if (typeof value === "string" && !body.has(name) && body.has(`${name}~as`)) body.set(name, value);
  }
  form.ariaBusy = "true";
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const page = response && (await pageOf(response).catch(() => null));
  if (!response || !page?.querySelector("a.brand")) {
    form.ariaBusy = null;
    const outdated = await dropChangedFiles(form);
    alert(outdated ? "The file has changed since you chose it. Choose it again." : NO_ANSWER);
    return;
  }
  document.body.replaceWith(page.body);
  document.title = page.title;
  if (response.redirected) {
    history.replaceState(null, "", response.url);
    carried.clear();
  } else {
    keepDraft();
  }
  for (const control of controlsIn(document).filter((it) => it.matches("[data-secret], [data-carried]"))) {
    const value = carried.get(control.name) ?? "";
    if (typeof value === "string") control.value = value;
    else if (control instanceof HTMLInputElement) control.files = value;
  }
  scrollTo(0, 0);
  const answer = document.querySelector("[data-answer]");
  if (answer instanceof HTMLElement) answer.focus();
}

/**
 * The controls that make up a draft. The revision is among them, so a draft never passes for a newer one. But where a
 * form acts on what its page has counted, that count's own moment stays.
 */
function drafted() {
  const form = document.querySelector("form[data-draft]");
  const apart = "[data-secret], [type=file], [name=csrf], [name=page], [name$='~kept'], [data-draft=typed] [type=hidden]";
  return form ? controlsIn(form).filter((control) => !control.matches(apart)) : [];
}

/** @param {Element} control */
const isTickable = (control) => control.matches("[type=checkbox], [type=radio]");

function keepDraft() {
  const filled = drafted().filter((control) => !isTickable(control) || control.matches(":checked"));
  if (filled.length) history.replaceState({ draft: filled.map((control) => [control.name, control.value]) }, "");
}

/** @param {string[][]} pairs */
function restoreDraft(pairs) {
  const draft = new URLSearchParams(pairs);
  for (const control of drafted()) {
    if (control instanceof HTMLInputElement && isTickable(control)) control.checked = draft.has(control.name, control.value);
    else control.value = draft.get(control.name) ?? control.value;
  }
  document.querySelector("details:has(> form[data-draft])")?.toggleAttribute("open", true);
  document.getElementById("restored")?.toggleAttribute("hidden", false);
}

let draftTimer = 0;
for (const type of ["input", "change"]) {
  document.addEventListener(type, ({ target }) => {
    if (!(target instanceof Element && target.closest("form[data-draft]"))) return;
    clearTimeout(draftTimer);
    if (type === "change") keepDraft();
    else draftTimer = setTimeout(keepDraft, DRAFT_MS);
  });
}

// What a trial found says nothing of another file.
document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "file") {
    for (const verdict of document.querySelectorAll("[data-verdict]")) verdict.remove();
  }
});

document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.matches("[data-in-place]")) {
    event.preventDefault();
    if (!event.target.ariaBusy) submitInPlace(event.target, event.submitter);
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target instanceof HTMLElement && target.matches("[data-copy]") && target.previousElementSibling) {
    // Browsers give a page on plain HTTP no clipboard. There, the text is left selected.
    document.getSelection()?.selectAllChildren(target.previousElementSibling);
    const copying = navigator.clipboard?.writeText(target.previousElementSibling.textContent ?? "");
    target.textContent = (await copying?.then(() => "Copied").catch(() => null)) ?? "Press Ctrl+C";
  }
  if (target instanceof HTMLElement && target.matches("[data-drop-draft]")) {
    history.replaceState(null, "");
    location.reload();
  }
});

if (history.state?.draft && drafted().length) restoreDraft(history.state.draft);
setTimeout(refresh, REFRESH_MS);
