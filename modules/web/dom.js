// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Element, Props>} */
const propsOf = new WeakMap();

/** Looks the handler up at each event, so that patch() can replace it. @param {Event} event */
function dispatch(event) {
  const handler = propsOf.get(/** @type {Element} */ (event.currentTarget))?.[`on${event.type}`];
  if (typeof handler === "function") handler(event);
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Props} props attributes, `on...` handlers and `--custom` style properties
 */
function setProps(element, props) {
  const old = propsOf.get(element) ?? {};
  propsOf.set(element, props);
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name] ?? false;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
    else if (value === old[name]) continue;
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {Child[]} children @returns {Node[]} */
function toNodes(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return toNodes(child);
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(child) : child;
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | string} [props] a string is the class
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  setProps(element, typeof props === "string" ? { class: props } : props);
  element.append(...toNodes(children));
  return element;
}

/** @param {keyof SVGElementTagNameMap} tag @param {Props} props @param {Child[]} children */
export function svg(tag, props, ...children) {
  const element = document.createElementNS(SVG, tag);
  setProps(element, props);
  element.append(...toNodes(children));
  return element;
}

/** Replaces an element's children. @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...toNodes(children));
}

/** @param {Node} node */
function kindOf(node) {
  return `${node.nodeName} ${(node instanceof Element && node.getAttribute("data-id")) || ""}`;
}

/**
 * Makes an element's children look like these, keeping the nodes that it can, so that focus,
 * selection and transitions survive a refresh. A `data-id` ties a node to one thing.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes], kindOf);
  const nodes = toNodes(children).map((wanted) => {
    const kept = spare.get(kindOf(wanted))?.shift();
    if (kept instanceof HTMLElement || kept instanceof SVGElement) {
      setProps(kept, propsOf.get(/** @type {Element} */ (wanted)) ?? {});
      patch(kept, ...wanted.childNodes);
    } else if (kept && kept.nodeValue !== wanted.nodeValue) {
      kept.nodeValue = wanted.nodeValue;
    }
    return kept ?? wanted;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  nodes.forEach((node, index) => {
    const current = parent.childNodes[index] ?? null;
    if (current !== node) parent.insertBefore(node, current);
  });
}

/** A form that never navigates. @param {Props} props @param {() => unknown} submit @param {Child[]} children */
export function form(props, submit, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...props, onsubmit }, children);
}

/** Saves data as a file. @param {Blob} blob @param {string} name */
export function download(blob, name) {
  const url = URL.createObjectURL(blob);
  h("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
