// Views describe the page with h(), and patch() changes only what differs, so that
// focus, selection and scroll survive a refresh. A string is only ever text.

const svgNamespace = "http://www.w3.org/2000/svg";
const descriptions = new WeakMap();

// h describes an element, as in h("a.quiet", {href}, "text"). Children that are
// false, null or undefined are left out. The attribute "key" names a child that can move.
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const { key, ...rest } = attributes ?? {};
  rest.class = [...classes, rest.class].filter(Boolean).join(" ") || null;
  return { tag, key, attributes: rest, children: children.flat(Infinity) };
}

export function patch(parent, children) {
  const unused = new Map([...parent.childNodes].map((node) => [descriptions.get(node)?.identity, node]));
  const nodes = [];
  children.forEach((child, index) => {
    if (child === false || child === null || child === undefined || child === "") return;
    const identity = `${child.tag} ${child.key === undefined ? index : `key ${child.key}`}`;
    const node = unused.get(identity) ?? create(parent, child);
    unused.delete(identity);
    if (child.tag) {
      setAttributes(node, descriptions.get(node)?.attributes ?? {}, child.attributes);
      patch(node, child.children);
    } else if (node.data !== String(child)) {
      node.data = String(child);
    }
    descriptions.set(node, { identity, attributes: child.attributes });
    nodes.push(node);
  });
  const kept = new Set(nodes);
  [...parent.childNodes].forEach((node) => kept.has(node) || node.remove());
  arrange(parent, nodes);
}

function create(parent, { tag }) {
  if (!tag) return document.createTextNode("");
  const isSVG = tag === "svg" || parent.namespaceURI === svgNamespace;
  return isSVG ? document.createElementNS(svgNamespace, tag) : document.createElement(tag);
}

// Moving a node takes its focus away, so the others move around that one.
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node !== next && node.contains(document.activeElement)) {
      while (next !== node) {
        const passed = next;
        next = next.nextSibling;
        passed.remove();
      }
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function setAttributes(node, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "value") {
      if (node.value !== value) node.value = value ?? "";
    } else if (value === before[name]) {
      continue;
    } else if (name.startsWith("on")) {
      node[name] = value ?? null;
    } else if (value === false || value === null || value === undefined) {
      node.removeAttribute(name);
    } else {
      node.setAttribute(name, value);
    }
  }
}
