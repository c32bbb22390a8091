// Draws each diagram of a JSON list on stdin with Mermaid, and prints what it shows.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<body></body>", { pretendToBeVisual: true });
const { document, CSSStyleSheet, screen } = window;
Object.assign(globalThis, { window, document, CSSStyleSheet, screen });
// jsdom measures nothing, and any size will do.
window.SVGElement.prototype.getBBox = () => ({ x: 0, y: 0, width: 60, height: 20 });
window.SVGElement.prototype.getComputedTextLength = () => 60;
window.HTMLCanvasElement.prototype.getContext = () => null;
// With such sizes, version 11 base64-encodes whole nodes, whose labels are not Latin-1.
globalThis.btoa = (text) => Buffer.from(text).toString("base64");
const { default: mermaid } = await import("mermaid");

const shown = [];
for (const text of JSON.parse(readFileSync(0, "utf8"))) {
  await mermaid.parse(text);
  const page = document.createElement("div");
  page.innerHTML = (await mermaid.render(`diagram${shown.length}`, text)).svg;
  const texts = (selector) =>
    [...page.querySelectorAll(selector)].map((each) => each.textContent);
  shown.push({ boxes: texts("g.node"), arrows: texts("g.edgeLabel") });
}
console.log(JSON.stringify(shown));
