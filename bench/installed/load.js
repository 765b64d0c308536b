// Resolves a name among the packages installed here, where pi is a later version than the project's.

/** @param {string} name */
export function load(name) {
  return import(name);
}
