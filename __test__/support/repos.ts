import * as dropIn from "pi-session-sqlite";
import { engine } from "./engines.js";
import { closing, newLocation } from "./scratch.js";

export function newRepo(options = {}, location = newLocation()) {
  return closing(engine.newRepo(dropIn, location, options));
}
