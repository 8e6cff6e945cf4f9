// What the daemon has loaded. The status, which every page has, tells it all.

import { h } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { badge, empty, grid, muted, title, when } from "./parts.js";

const listView = (section, heading, columns) => ({
  section,
  title: () => heading,
  load: async () => ({}),
  render: ({ status }) => [
    h("div.heading", {}, h("div", {}, title(heading), h("p.muted", {}, `From the configuration loaded ${clock(status.config_loaded)}`))),
    h("section.card", {}, status[section]?.length ? grid(section, columns, status[section], (row) => row.name) : empty(`No ${section} are loaded.`)),
  ],
});

export const pluginsView = listView("plugins", "Plugins", [
  ["Plugin", "lead", (p) => [h("b", {}, p.name), p.kinds?.map((kind) => h("span.tag", {}, kind)), h("p.muted", {}, p.help)]],
  ["Version", "version", (p) => p.version],
  ["SHA-256", "hash", (p) => (p.sha256 ? h("code", {}, p.sha256) : muted("built in"))],
]);

const skipped = (c) => (c.skipped_namespaces?.length ? h("p.error", {}, `May not list: ${c.skipped_namespaces.join(", ")}`) : null);

export const catalogsView = listView("catalogs", "Catalogs", [
  ["Catalog", "lead", (c) => [h("b", {}, c.name), h("span.tag", {}, c.format), h("span.tag", {}, c.type), c.error && h("p.error", {}, c.error), skipped(c)]],
  ["State", "state", (c) => badge(c.error ? "failing" : c.last_round ? "healthy" : "unchecked")],
  ["Tables", "number", (c) => count(c.tables)],
  ["Requests", "number", (c) => count(c.requests)],
  ["Last round", "number", (c) => when(c.last_round)],
  ["Round time", "number", (c) => (c.last_round ? duration(c.last_round_seconds) : muted("–"))],
]);
