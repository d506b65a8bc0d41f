// Drawing one row of a timeline: the labels of each column, stacked by their shares of its time.
import { colour } from "./labels.js";

const THINNEST = 0.2, NARROWEST = 2;

/** For each column, its labels with their shares. A lane's runs are [first, after last, share]. */
export function columnsOf(lanes, columns) {
  const found = Array.from({ length: columns }, () => []);
  for (const { label, runs } of lanes) {
    for (const [first, after, share] of runs) {
      for (let column = Math.max(first, 0); column < Math.min(after, columns); column++) found[column].push([label, share]);
    }
  }
  return found;
}

/** However brief a label was, it gets some of its column's height. Gaps in the row stay empty. */
export function drawLanes(canvas, lanes, columns) {
  const { clientWidth, clientHeight } = canvas;
  const [width, height] = ([canvas.width, canvas.height] = [clientWidth, clientHeight].map((side) => Math.round(side * devicePixelRatio)));
  const pen = canvas.getContext("2d"), edge = (column) => Math.round((column * width) / columns);
  const all = columnsOf(lanes, columns), fills = (column, label) => all[column]?.some(([other, share]) => other === label && share >= 1);
  all.forEach((own, column) => {
    // The sliver of a label that fills the next column is left out, so that an edge is straight.
    const labels = own.filter(([label, share]) => share >= 0.5 || !(fills(column - 1, label) || fills(column + 1, label)));
    const parts = labels.map(([, share]) => Math.max(share, THINNEST));
    const total = parts.reduce((sum, part) => sum + part, 0);
    let top = 0;
    labels.forEach(([label], place) => {
      const bottom = top + (height * parts[place]) / total;
      pen.fillStyle = colour(label);
      pen.fillRect(edge(column), Math.round(top), edge(column + 1) - edge(column), Math.round(bottom) - Math.round(top));
      top = bottom;
    });
  });
}

export const columnsFor = (element) => Math.max(Math.round(element.clientWidth / NARROWEST), 60);

export const rowName = ({ model, zone }) => (zone ? `${zone} · ${model}` : model);
