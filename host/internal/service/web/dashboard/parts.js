// Pieces that several views share.

import { query } from "./api.js";
import { h } from "./dom.js";
import { clock, percent, relative } from "./format.js";

export const address = (view, parameters = {}) => `#/${view}${query(parameters)}`;

const tones = {
  healthy: "good", done: "good",
  blocked: "bad", behind: "warn", unsupported: "warn",
  due: "warn", conflict: "warn", held: "hold", paused: "hold",
  working: "busy", running: "busy",
  failing: "bad", failed: "bad", interrupted: "bad",
};

export const toneOf = (state) => tones[state] ?? "plain";
export const badge = (state) => h("span.badge", { class: toneOf(state) }, state.replaceAll("_", " "));
export const muted = (...text) => h("span.muted", {}, text);
export const known = (value, format) => (value === null ? muted("unknown") : format(value));
export const empty = (...text) => h("p.empty", {}, text);
export const title = (...text) => h("h1", {}, text);

export const when = (time, otherwise = "never") =>
  time ? h("time", { datetime: time, title: clock(time) }, relative(time)) : muted(otherwise);

export function tableName(name) {
  const cut = name.indexOf(".", name.indexOf(".") + 1) + 1;
  return [muted(name.slice(0, cut)), h("wbr"), h("b", {}, name.slice(cut))];
}

export const tableLink = (name) => h("a.name", { href: address("table", { name }) }, tableName(name));

export const meter = (fraction, tone) =>
  h("svg.meter", { class: tone, "aria-hidden": "true" },
    h("rect.track", { width: "100%", height: "100%", rx: 3 }),
    h("rect", { width: percent(Math.min(1, Math.max(0, fraction || 0))), height: "100%", rx: 3 }));

export const figure = (label, value, ...notes) =>
  h("div.figure", {}, h("dt", {}, label), h("dd.value", {}, value), h("dd.note", {}, notes));

export const banner = (tone, heading, text, ...actions) =>
  h("div.banner", { class: tone }, h("p", {}, h("b", {}, heading), " ", text), actions);

export const card = (heading, aside, ...body) =>
  h("section.card", {}, h("header", {}, h("h2", {}, heading), aside), body);

// A button that is disabled would lose the focus, so one that waits only says so.
export const button = (page, label, action, attributes = {}) =>
  h("button", { type: "button", "aria-disabled": page.acting && "true", onclick: () => page.act(action), ...attributes }, label);

// grid takes columns as [heading, class, function from a row to its cell].
export const grid = (kind, columns, rows, keyOf) =>
  h("table.grid", { class: kind },
    h("thead", {}, h("tr", {}, columns.map(([heading, style]) => h("th", { scope: "col", class: style }, heading)))),
    h("tbody", {}, rows.map((row) =>
      h("tr", { key: keyOf(row) }, columns.map(([heading, style, cell]) => h("td", { class: style, "data-label": heading }, cell(row)))))));

export const pager = (note, ...links) =>
  h("nav.pager", { "aria-label": "Pages" }, muted(note), links.map(([label, href]) => href && h("a.button", { href }, label)));
