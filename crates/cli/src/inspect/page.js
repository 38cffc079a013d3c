// @ts-check
/// <reference lib="dom" />

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {boolean} is_linear
 * @property {[number, string][]} marks Each distinct bound's place from 0 to 1, and its text.
 * @property {(number[] | null)[]} ranges Two marks, none if all null, or null if unknown.
 */

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const canvas = /** @type {HTMLCanvasElement} */ (byId("strips"));
const chooser = /** @type {HTMLSelectElement} */ (byId("column"));
/** @type {{ sizes: number[], columns: Column[] }} */
const { sizes, columns } = JSON.parse(canvas.dataset.ranges ?? "");

/** Leaves room to drag past the first and the last bound. */
const MARGIN = 0.02;

/** @type {[number, number] | null} Where the drag started, and where it is now. */
let drag = null;

/** @param {number} count */
function bytes(count) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log10(count) / 3)));
  return `${Number((count / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/**
 * @param {Column} column
 * @param {number} place
 */
function nearestText({ marks }, place) {
  const nearer = (/** @type {[number, string]} */ a, /** @type {[number, string]} */ b) =>
    Math.abs(b[0] - place) < Math.abs(a[0] - place) ? b : a;
  return marks.length > 0 ? marks.reduce(nearer)[1] : "";
}

function draw() {
  const column = columns[chooser.selectedIndex];
  const pen = canvas.getContext("2d");
  if (!column || !pen) return;
  const height = Math.max(48, Math.min(560, 16 * sizes.length));
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
  const x = (/** @type {number} */ place) => canvas.width * (MARGIN + place * (1 - 2 * MARGIN));
  const pitch = canvas.height / sizes.length;
  const [from, to] = drag ? [Math.min(...drag), Math.max(...drag)] : [-Infinity, Infinity];

  const strips = column.ranges.map((range, group) => {
    const [min, max] = range ? range.map((mark) => column.marks[mark][0]) : [0, 1];
    return { group, min, max, isKnown: range !== null, remains: !drag || !range || (min <= to && max >= from) };
  });
  // Many groups share a pixel, so those that remain are drawn last.
  for (const { group, min, max, isKnown, remains } of strips.toSorted((a, b) => +a.remains - +b.remains)) {
    pen.fillStyle = !isKnown ? "#e0711b" : remains ? "#2b7bba" : "#aaa";
    const gap = pitch > 5 ? pitch / 8 : 0;
    pen.fillRect(x(min) - 1, group * pitch + gap, x(max) - x(min) + 2, Math.max(1, pitch - 2 * gap));
  }
  if (drag) {
    pen.fillStyle = "#f5c40044";
    pen.fillRect(x(from) - 1, 0, x(to) - x(from) + 2, canvas.height);
  }

  const remaining = strips.filter((strip) => strip.remains);
  const total = (/** @type {typeof strips} */ some) => bytes(some.reduce((sum, { group }) => sum + sizes[group], 0));
  const range = drag ? `From near ${nearestText(column, from)} to near ${nearestText(column, to)}: ` : "With no range, ";
  const counts = `${remaining.length.toLocaleString("en")} of ${strips.length.toLocaleString("en")} row groups remain`;
  byId("result").textContent = `${range}${counts}, with an estimated ${total(remaining)} of ${total(strips)} in all columns.`;
  byId("least").textContent = nearestText(column, 0);
  byId("greatest").textContent = nearestText(column, 1);
  byId("scale").textContent = column.is_linear ? "" : "bounds are spaced by their order";
}

/** @param {PointerEvent} event */
function placeOf(event) {
  const { left, width } = canvas.getBoundingClientRect();
  return ((event.clientX - left) / width - MARGIN) / (1 - 2 * MARGIN);
}

function clear() {
  drag = null;
  draw();
}

let isDragging = false;
canvas.addEventListener("pointerdown", (event) => {
  [isDragging, drag] = [true, [placeOf(event), placeOf(event)]];
  draw();
});
addEventListener("pointermove", (event) => {
  if (!isDragging || !drag) return;
  drag[1] = placeOf(event);
  draw();
});
addEventListener("pointerup", () => (isDragging = false));
addEventListener("resize", draw);
chooser.addEventListener("change", clear);
byId("clear").addEventListener("click", clear);
chooser.append(...columns.map((column) => new Option(column.name)));
draw();
