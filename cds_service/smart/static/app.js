// Carries the launch through the browser and swaps in pages that the server renders. Nothing is scored here.
"use strict";

const root = document.getElementById("app");
const WHAT_IF_DELAY_MS = 120;
let pageRequest = 0;
let whatIfRequest = 0;
let whatIfTimer;

// A frame that is refused storage along with third-party cookies still keeps its name across redirects.
function keepSecret(state, secret) {
  try {
    sessionStorage.setItem(`onco-cds:${state}`, secret);
  } catch {
    window.name = `onco-cds:${state}:${secret}:${window.name}`;
  }
}

function takeSecret(state) {
  const key = `onco-cds:${state}`;
  try {
    const secret = sessionStorage.getItem(key);
    sessionStorage.removeItem(key);
    return secret ?? "";
  } catch {
    if (!window.name.startsWith(`${key}:`)) return "";
    const [secret, ...name] = window.name.slice(key.length + 1).split(":");
    window.name = name.join(":");
    return secret;
  }
}

// The session lives in this history entry: it survives a reload, and no other frame or tab shares it.
function remember(change) {
  history.replaceState({ ...history.state, ...change }, "", "app");
}

async function post(path, body) {
  try {
    const response = await fetch(path, {
      method: "POST",
      credentials: "omit",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${history.state?.session ?? ""}` },
      body: JSON.stringify(body),
    });
    // Anything else is a proxy's page, not ours.
    if (response.headers.has("Onco-Cds-App")) return { ok: response.ok, text: await response.text() };
  } catch {
    // Reported below.
  }
  return { ok: false, text: document.getElementById("offline").innerHTML };
}

function showPage(html, { focus }) {
  clearTimeout(whatIfTimer);
  whatIfRequest += 1;
  root.innerHTML = html;
  root.removeAttribute("aria-busy");
  const page = root.querySelector("[data-page]");
  if (page) remember({ page: page.dataset.page });
  if (focus) {
    (root.querySelector("[data-focus]") ?? root.querySelector("h1")).focus({ preventScroll: true });
    window.scrollTo(0, 0);
  }
}

async function open(page, { reread = false, focus = true } = {}) {
  const mine = ++pageRequest;
  root.setAttribute("aria-busy", "true");
  const { text } = await post("page", { page, reread });
  if (mine === pageRequest) showPage(text, { focus });
}

// A message beside the form, which keeps what was typed.
function report(slot, html) {
  slot.innerHTML = html;
  const page = slot.querySelector("main");
  if (page) {
    const box = Object.assign(document.createElement("div"), { className: "problem" });
    const title = Object.assign(document.createElement("p"), { className: "problem-title" });
    title.textContent = page.querySelector("h1").textContent;
    box.append(title, ...page.querySelectorAll("p"));
    slot.replaceChildren(box);
  }
}

async function whatIf(form) {
  const mine = ++whatIfRequest;
  const changes = {};
  for (const control of form.querySelectorAll("[name]")) {
    const changed = control.value !== "" && control.value !== control.dataset.chart;
    control.closest(".input").classList.toggle("changed", changed);
    if (changed) changes[control.name] = control.value;
  }
  const { ok, text } = await post("what-if", { page: history.state.page, changes });
  if (mine !== whatIfRequest) return;
  // A result that no longer matches the form must not be read, saved or printed.
  root.querySelector("[data-page]").classList.toggle("stale", !ok);
  if (!ok) {
    const strip = document.getElementById("strip");
    strip.innerHTML = document.getElementById("failed").innerHTML;
    return report(strip.querySelector(".why"), text);
  }
  const fresh = document.createElement("template");
  fresh.innerHTML = text;
  for (const region of [...fresh.content.children]) {
    document.getElementById(region.id).replaceChildren(...region.childNodes);
  }
}

async function save(form) {
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  const answers = Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  const { ok, text } = await post(form.dataset.save, {
    page: history.state.page,
    submission: form.dataset.submission,
    answers,
  });
  form.removeAttribute("aria-busy");
  if (ok && form.dataset.save === "answers") showPage(text, { focus: true });
  else if (form.isConnected) report(form.querySelector("[data-message]"), text);
}

root.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  if ("open" in button.dataset) open(button.dataset.open);
  if ("retry" in button.dataset) {
    if (history.state?.session) open(history.state.page, { reread: true });
    else location.reload();
  }
  if ("print" in button.dataset) window.print();
  if ("reset" in button.dataset) {
    const form = root.querySelector("[data-what-if]");
    form.reset();
    form.querySelector("[name]").focus({ preventScroll: true });
    whatIf(form);
  }
});

root.addEventListener("input", (event) => {
  const form = event.target.closest("[data-what-if]");
  if (!form || !event.target.name) return;
  clearTimeout(whatIfTimer);
  whatIfTimer = setTimeout(() => whatIf(form), event.target.matches("select") ? 0 : WHAT_IF_DELAY_MS);
});

root.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.dataset.save) save(event.target);
});

async function finishLaunch() {
  const query = new URLSearchParams(location.search);
  const state = query.get("state") ?? "";
  history.replaceState(null, "", "app");
  const { ok, text } = await post("session", {
    state,
    secret: takeSecret(state),
    code: query.get("code") ?? "",
    error: query.get("error") ?? "",
    issuer: query.get("iss") ?? "",
  });
  if (!ok) return showPage(text, { focus: false });
  remember(JSON.parse(text));
  await open(history.state.page, { focus: false });
}

const { step, state, secret, authorize } = root.dataset;
if (step === "launch") {
  keepSecret(state, secret);
  location.replace(authorize);
} else if (step === "callback") {
  finishLaunch();
} else if (step === "app") {
  open(history.state?.page ?? "", { reread: true, focus: false });
}
