// The page's frame: routing, refreshing, the token and what goes wrong.

import { get, hasToken, post, setToken } from "./api.js";
import { h, patch } from "./dom.js";
import { clock, relative } from "./format.js";
import { address, banner, button, empty, title } from "./parts.js";
import { catalogsView, pluginsView } from "./view_daemon.js";
import { jobsView, jobView } from "./view_jobs.js";
import { tableView } from "./view_table.js";
import { tablesView } from "./view_tables.js";

const refreshMillis = 2000;
const statusTimeoutMillis = 10_000;
const noticeMillis = 6000;
const maxOpenPauses = 3;

// A view has a section, title(parameters), load(page) and render(page).
const views = new Map(Object.entries({
  "": tablesView, table: tableView, jobs: jobsView, job: jobView, catalogs: catalogsView, plugins: pluginsView,
}));
const sections = [["", "Tables"], ["jobs", "Jobs"], ["catalogs", "Catalogs"], ["plugins", "Plugins"]];

const page = {
  view: null, parameters: {},
  status: null, answered: null, // the daemon's last answer, and when it came
  data: null, failure: null,    // what the view loaded, and why it could not
  memory: {},                   // the view's own, until another is opened
  unreachable: false, locked: false, acting: false, notice: null,
  render, act, replace,
};

let timer, noticeTimer;
let newestRefresh = 0;

async function refresh() {
  clearTimeout(timer);
  const ticket = ++newestRefresh;
  const load = (promise, keep) => promise.then(keep, (failure) => ({ failure })).then((changes) => {
    if (ticket !== newestRefresh) return;
    const status = changes.failure?.status;
    if (status === 401) changes = { locked: true, status: null, data: null, memory: {} };
    Object.assign(page, changes);
    render();
  });
  const status = get("status", {}, statusTimeoutMillis).then(
    (status) => ({ status, answered: new Date(), unreachable: false, locked: false }),
    (failure) => (failure.status === 0 ? { unreachable: true } : { failure, unreachable: false }));
  await load(status, (changes) => changes);
  if (ticket === newestRefresh && !page.locked && !page.unreachable) {
    await load(page.view.load(page), (data) => ({ data, failure: null }));
  }
  if (ticket === newestRefresh && !page.locked && !document.hidden) timer = setTimeout(refresh, refreshMillis);
}

// act runs what a button asks for. The action returns a line that says what it did.
async function act(action) {
  if (page.acting) return;
  clearTimeout(noticeTimer);
  Object.assign(page, { acting: true, notice: null });
  render();
  try {
    page.notice = { tone: "good", text: await action() };
    noticeTimer = setTimeout(dismiss, noticeMillis);
  } catch (failure) {
    page.notice = { tone: "bad", text: failure.message };
  }
  page.acting = false;
  render();
  refresh();
}

function dismiss() {
  page.notice = null;
  render();
}

// replace changes the address without a step in the browser's history.
function replace(href) {
  history.replaceState(null, "", href);
  route();
}

function route() {
  const [, name, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const view = views.get(name) ?? tablesView;
  const parameters = Object.fromEntries(new URLSearchParams(search));
  const heading = view.title(parameters);
  const moved = page.view !== null && (view !== page.view || heading !== page.view.title(page.parameters));
  const turned = parameters.offset !== page.parameters.offset || parameters.before !== page.parameters.before;
  if (moved) Object.assign(page, { data: null, failure: null, memory: {} });
  Object.assign(page, { view, parameters });
  document.title = `${heading} · maintd`;
  render();
  if (moved) document.querySelector("main").focus({ preventScroll: true });
  if (moved || turned) scrollTo(0, 0);
  refresh();
}

function render() {
  patch(document.getElementById("app"), [
    masthead(),
    h("main", { tabindex: -1 }, page.locked ? tokenPrompt() : [h("div.banners", { role: "status" }, banners()), content()]),
    h("div.notices", { role: "status" }, page.notice &&
      banner(page.notice.tone, "", page.notice.text, h("button", { type: "button", onclick: dismiss }, "Dismiss"))),
  ]);
  if (page.locked) document.getElementById("token").focus();
}

function masthead() {
  const { status, unreachable, locked } = page;
  const [tone, word] = locked ? ["plain", "locked"] : unreachable ? ["bad", "unreachable"] : !status ? ["plain", "connecting"]
    : status.draining ? ["warn", "stopping"] : status.ready ? ["good", "live"] : ["busy", "starting"];
  return h("header.masthead", {}, h("div", {},
    h("a.brand", { href: address("") }, h("img", { src: "dashboard/icon.svg", alt: "", width: 22, height: 22 }), "maintd"),
    h("nav", { "aria-label": "Sections" }, sections.map(([name, label]) =>
      h("a", { href: address(name), "aria-current": page.view.section === name && "page" }, label))),
    h("span.version.muted", {}, status && `${status.version} · started ${relative(status.started)}`),
    h("span.badge", { class: tone }, word)));
}

function banners() {
  const { status, failure } = page;
  const resume = (pattern) => button(page, pattern === "*" ? "Resume all" : "Resume", async () => {
    await post("resume", { pattern });
    return `Resumed ${pattern}.`;
  }, { "aria-label": `Resume ${pattern === "*" ? "all" : pattern}` });
  // With keys, a button never comes to stand for another pattern under the user's hand.
  const pauses = (status?.paused ?? []).map((pattern) =>
    ({ ...banner("hold", "Paused:", pattern === "*" ? "every table" : pattern, resume(pattern)), key: pattern }));
  return [
    page.unreachable
      ? banner("bad", "The daemon is unreachable.", `${page.answered ? `What you see is from ${clock(page.answered)}. ` : ""}This page keeps trying.`)
      : failure && banner("bad", "This view could not be loaded.", failure.message),
    status?.reload_error && banner("bad", "The newest configuration or plugin is not in use.", status.reload_error),
    status?.pauses_error && banner("bad", "Every table counts as paused.", status.pauses_error),
    (status?.catalogs ?? []).filter((c) => c.error).map((c) => banner("bad", `Catalog ${c.name} cannot be listed.`, c.error)),
    pauses.length > maxOpenPauses ? h("details", { key: "pauses" }, h("summary", {}, `${pauses.length} pauses`), pauses) : pauses,
  ];
}

function content() {
  const heading = page.view.title(page.parameters);
  const waiting = () => [title(heading), !page.failure && !page.unreachable && empty("Loading…")];
  return h("div.view", { key: heading, class: page.unreachable && "stale" }, page.data && page.status ? page.view.render(page) : waiting());
}

function tokenPrompt() {
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(event.target.elements.token.value);
    event.target.reset();
    Object.assign(page, { locked: false, failure: null });
    refresh();
  };
  return h("form.card.token", { onsubmit },
    title("This daemon needs a token"),
    h("p.muted", {}, "It is the one under [daemon] in maintd.toml. Only this tab will keep it."),
    h("label", { for: "token" }, "Token"),
    h("input", { id: "token", type: "password", required: "", autocomplete: "current-password" }),
    hasToken() && h("p.error", { role: "alert" }, "The daemon refused that token."),
    h("button.primary", {}, "Open the dashboard"));
}

addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
route();
