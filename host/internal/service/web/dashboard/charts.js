// A table's two charts. Across, everything is placed in percent, so that they fill
// any width while their text keeps its size.

import { h } from "./dom.js";
import { brief, count, percent, plural, size } from "./format.js";
import { card, empty, muted } from "./parts.js";

const top = 34, floor = 176, height = 200;

const baseline = () => h("line.axis", { x1: 0, x2: "100%", y1: floor, y2: floor });
const legend = (...entries) => h("span.legend", {}, entries.map(([style, label, shown]) => shown && h("span", { class: style }, label)));

export function sizeHistogram({ size_histogram: bins, target_file_size: target }) {
  const heading = "File sizes";
  if (!bins?.length) return card(heading, null, empty("The sizes are unknown."));
  const total = bins.reduce((sum, bin) => sum + bin.files, 0);
  if (total === 0) return card(heading, null, empty("The table has no data files."));

  const most = Math.max(...bins.map((bin) => bin.files));
  const isSmall = (bin) => bin.below !== null && bin.below <= target / 2;
  const small = bins.filter(isSmall);
  const smallFiles = small.reduce((sum, bin) => sum + bin.files, 0);
  const summary = small.length > 0 ? `Under ${size(small.at(-1).below)}: ${count(smallFiles)} of ${plural(total, "file")}` : plural(total, "file");
  const across = (place) => percent(place / bins.length);

  const bar = (bin, i) => {
    const tall = bin.files && Math.max(2, ((floor - top) * bin.files) / most);
    const range = i === 0 ? `under ${size(bin.below)}` : `${size(bins[i - 1].below)} ${bin.below === null ? "or more" : `to ${size(bin.below)}`}`;
    return h("g", {},
      h("title", {}, `${range}: ${plural(bin.files, "file")}, ${size(bin.bytes)}`),
      h("rect.bar", { class: isSmall(bin) && "small", x: across(i + 0.07), width: across(0.86), y: floor - tall, height: tall, rx: 2 }),
      bin.files > 0 && h("text.amount", { x: across(i + 0.5), y: floor - tall - 5 }, brief(bin.files)),
      bin.below !== null && h("text.tick", { class: i % 2 === 1 && "minor", x: across(i + 1), y: floor + 17 }, size(bin.below).replace(/ |iB/g, "")));
  };
  const mark = (x) => h("g.target", {},
    h("line", { x1: x, x2: x, y1: 16, y2: floor }),
    h("text", { x, y: 11 }, "target"));

  return card(heading, smallFiles > 0 && legend(["small", `under ${size(small.at(-1).below)}`, true]), h("div.chart", {},
    h("svg.histogram", { height, role: "img", "aria-label": `Files by size. ${summary}.` },
      bins.map(bar), baseline(), target > 0 && mark(across(placeOf(target, bins)))),
    h("p.caption", {}, summary, target > 0 && muted(` · target ${size(target)}`))));
}

// placeOf says how many bins from the left a size lies.
function placeOf(bytes, bins) {
  const i = bins.findIndex((bin) => bin.below === null || bytes <= bin.below);
  if (i <= 0 || bins[i].below === null) return Math.max(i, 0) + (bytes === bins[i]?.below ? 1 : 0.5);
  return i + Math.log(bytes / bins[i - 1].below) / Math.log(bins[i].below / bins[i - 1].below);
}

// These are Paimon's word and Iceberg's.
const isCompaction = (snapshot) => snapshot.kind === "COMPACT" || snapshot.kind === "replace";

export function fileHistory(page, snapshots) {
  const heading = "Files over snapshots";
  if (snapshots.length === 0) return card(heading, null, empty("No snapshots to show."));

  const last = snapshots.length - 1;
  const ceiling = roundUp(Math.max(...snapshots.map((s) => s.num_files ?? 0)));
  const x = (i) => (i + 0.5) / snapshots.length;
  const y = (files) => floor - ((floor - top + 16) * files) / ceiling;
  const runs = runsOf(snapshots);
  const anyKnown = runs.some((run) => run.known);

  const found = snapshots.findIndex((s) => s.id === page.memory.snapshot);
  const at = found < 0 ? last : found;
  const choose = (i) => {
    page.memory.snapshot = snapshots[Math.min(last, Math.max(0, i))]?.id;
    page.render();
  };
  const onpointermove = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    choose(Math.floor(((event.clientX - box.left) / box.width) * snapshots.length));
  };
  const onkeydown = (event) => {
    const to = { ArrowLeft: at - 1, ArrowDown: at - 1, ArrowRight: at + 1, ArrowUp: at + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  };
  const chosen = snapshots[at];
  const files = chosen.num_files === null ? "File count unknown" : plural(chosen.num_files, "file");
  const origin = ` · ${chosen.kind} ${chosen.id} · ${moment(chosen.time)}`;

  const curve = ({ from, to }) => {
    const points = snapshots.slice(from, to + 1).map((s, i) => `${(1000 * x(from + i)).toFixed(1)},${y(s.num_files).toFixed(1)}`).join("L");
    return [h("path.area", { d: `M${1000 * x(from)},${floor}L${points}V${floor}Z` }), h("path.line", { d: `M${points}h0` })];
  };
  const dot = (style, i, r) => h("circle", { class: style, cx: percent(x(i)), cy: snapshots[i].num_files === null ? floor : y(snapshots[i].num_files), r });
  const level = (files) => [
    files > 0 && h("line.rule", { x1: 0, x2: "100%", y1: y(files), y2: y(files) }),
    h("text.level", { x: -8, y: y(files) + 4 }, brief(files))];

  return card(heading, legend(["compaction", "compaction", snapshots.some(isCompaction)], ["gap", "unknown", runs.some((run) => !run.known)]),
    h("div.chart", {},
      h("svg.history", {
        height, tabindex: 0, role: "slider", "aria-label": "Snapshot", "aria-valuemin": 0, "aria-valuemax": last, "aria-valuenow": at,
        "aria-valuetext": files + origin, onpointermove, onkeydown, onpointerleave: () => choose(NaN), onblur: () => delete page.memory.snapshot,
      },
      h("g", {}, runs.filter((run) => !run.known).map(({ from, to }) =>
        h("rect.gap", { x: percent(from / snapshots.length), width: percent((to - from + 1) / snapshots.length), y: y(ceiling), height: floor - y(ceiling) }))),
      h("g", {}, anyKnown && [0, ceiling / 2, ceiling].map(level)),
      h("svg", { viewBox: `0 0 1000 ${height}`, preserveAspectRatio: "none", width: "100%", height }, runs.filter((run) => run.known).map(curve)),
      baseline(),
      h("g", {}, runs.filter((run) => run.known && run.from === run.to).map((run) => dot("point", run.from, 3))),
      found >= 0 && h("line.cursor", { x1: percent(x(at)), x2: percent(x(at)), y1: y(ceiling), y2: floor }),
      chosen.num_files !== null && dot("point", at, 4),
      h("g", {}, snapshots.map((s, i) => isCompaction(s) && dot("compaction", i, snapshots.length > 200 ? 3 : 4.5))),
      h("text.from", { x: 0, y: floor + 17 }, moment(snapshots[0].time)),
      last > 0 && h("text.to", { x: "100%", y: floor + 17 }, moment(snapshots[last].time))),
      h("p.caption", {}, files, muted(origin))));
}

const moment = (time) => new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" });

// runsOf cuts the snapshots into stretches whose file counts are all known, or all not.
function runsOf(snapshots) {
  const runs = [];
  snapshots.forEach((snapshot, i) => {
    const known = snapshot.num_files !== null;
    if (runs.at(-1)?.known === known) runs.at(-1).to = i;
    else runs.push({ known, from: i, to: i });
  });
  return runs;
}

// roundUp gives a round number whose half is whole.
function roundUp(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((step) => step * unit).find((top) => top >= n && top % 2 === 0);
}
