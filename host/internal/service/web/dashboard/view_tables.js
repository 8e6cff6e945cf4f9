// The overview, and the tables ranked by need.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, plural, priority, size } from "./format.js";
import { address, badge, empty, figure, grid, known, meter, muted, pager, tableLink, toneOf, when } from "./parts.js";

const pageSize = 50;
const troubles = ["failing", "blocked", "behind", "unsupported"];
const states = [...troubles, "working", "due", "held", "paused", "unchecked", "healthy"];
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

export const tablesView = {
  section: "",
  title: () => "Tables",
  load: ({ parameters: { search, state, offset } }) => get("tables", { search, state, offset, limit: pageSize }),
  render: (page) => [
    h("h1.unseen", {}, "Tables"),
    overview(page.status, page.data.states),
    h("section.card", {}, filters(page), ranking(page), pages(page)),
  ],
};

export const meanFileSize = (table) =>
  table.num_files === 0 ? muted("–") : known(table.num_files && table.total_file_size_in_bytes, (bytes) => size(bytes / table.num_files));

function overview({ totals, ...status }, counts) {
  const ended = (state) => sum(Object.values(totals.jobs ?? {}).map((byState) => byState[state] ?? 0));
  return h("dl.figures", {},
    figure("Tables", count(sum(Object.values(counts))), `${count(counts.healthy)} healthy`,
      troubles.map((state) => counts[state] > 0 && [" · ", h("span.error", {}, `${count(counts[state])} ${state}`)])),
    figure("Jobs running", count(status.running_jobs), `${count(status.waiting_jobs)} waiting`),
    figure("Jobs done", count(ended("done")), ended("failed") > 0 ? h("span.error", {}, `${count(ended("failed"))} failed`) : "none failed"),
    figure("Files replaced", count(totals.files_removed), `by ${count(totals.files_added)}`),
    figure("Rewritten", size(totals.bytes_rewritten), "since the start"),
    figure("Memory for jobs", size(status.memory_used), meter(status.memory_used / status.memory_limit, "busy"), `of ${size(status.memory_limit)}`));
}

function filters(page) {
  const { search = "", state = "" } = page.parameters;
  const counts = page.data.states;
  const chip = (value, label, n) =>
    h("a.chip", { key: value, class: toneOf(value), href: address("", { search, state: value }), "aria-current": value === state && "true" },
      label, " ", h("b", {}, count(n)));
  return h("header", {},
    h("input", {
      id: "search", type: "search", value: search, placeholder: "Search tables", "aria-label": "Search tables",
      "aria-keyshortcuts": "/", autocomplete: "off", spellcheck: "false",
      oninput: (event) => page.replace(address("", { search: event.target.value, state })),
    }),
    h("nav.chips", { "aria-label": "Filter by state" },
      chip("", "all", sum(Object.values(counts))),
      states.filter((s) => counts[s] > 0 || s === state).map((s) => chip(s, s, counts[s]))));
}

function ranking({ data: { tables }, parameters, status }) {
  if (tables.length === 0) {
    if (parameters.search || parameters.state || parameters.offset) return empty("No table matches. ", h("a", { href: address("") }, "Show all"));
    return empty(status.ready ? "No table matches a rule. Check [[rules]] in maintd.toml." : "Looking for tables…");
  }
  // Priorities span orders of magnitude, so the bars are logarithmic.
  const most = Math.log1p(Math.max(...tables.map((t) => t.need)));
  return grid("tables", [
    ["Table", "lead", (t) => [tableLink(t.name), h("span.tag", {}, t.format), t.why && h("p.why", { class: t.state === "failing" && "error", title: t.why }, t.why)]],
    ["State", "state", (t) => badge(t.state)],
    ["Need", "need", (t) => (t.need > 0 ? h("span.gauge", {}, meter(Math.log1p(t.need) / most, "warn"), priority(t.need)) : muted("–"))],
    ["Files", "number", (t) => known(t.num_files, count)],
    ["Size", "number", (t) => known(t.total_file_size_in_bytes, size)],
    ["Mean file", "number", meanFileSize],
    ["Last success", "number", (t) => when(t.last_success)],
  ], tables, (t) => t.name);
}

function pages({ data: { tables, total }, parameters }) {
  const offset = Number(parameters.offset ?? 0);
  const at = (offset) => address("", { ...parameters, offset });
  return tables.length > 0 && tables.length < total && pager(
    `${count(offset + 1)}–${count(offset + tables.length)} of ${plural(total, "table")}`,
    ["Previous", offset > 0 && at(Math.max(0, offset - pageSize))],
    ["Next", offset + tables.length < total && at(offset + pageSize)]);
}
