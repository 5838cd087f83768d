// The address after "#" holds the view, its filters and its page.

/** @returns {Route} */
export function currentRoute() {
  const [path = "", ...search] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, params: Object.fromEntries(new URLSearchParams(search.join("?"))) };
}

/** @param {string} path @param {Filter} [params] */
export function href(path, params = {}) {
  const search = new URLSearchParams(params).toString();
  return `#/${path}${search && `?${search}`}`;
}

/** @param {string} path @param {Filter} [params] */
export function go(path, params) {
  location.hash = href(path, params);
}

/** @param {Filter} params @param {string[]} names */
export function without(params, ...names) {
  return Object.fromEntries(Object.entries(params).filter(([name]) => !names.includes(name)));
}

/**
 * An unknown name stays in, for the service to refuse: a misspelt filter must not select everything.
 * @param {Route} route
 */
export const filterOf = (route) => without(route.params, "cursor", "order");
