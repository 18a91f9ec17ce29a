// The map: a dot for each image, coloured by label. Drag to pan, or to draw a lasso that opens its images.

import { thumbnail } from "../client.js";
import { clamp } from "../format.js";
import { html, useEffect, useRef, useState } from "../html.js";
import { address, go } from "../state/router.js";
import { state } from "../state/store.js";
import { Button } from "./basics.js";

const SIDE = 10_000; // Of the server's places.
const MOST_ZOOM = 200;
const MOST_CORNERS = 100; // Of a lasso, so that it fits in an address.
const NEAR = 8; // Pixels within which a dot is under the pointer.
// The first is for no label, and the last for all the smallest labels. Each shows on a light and on a dark ground.
const COLOURS = ["#8b939f", "#2f7ed8", "#e8710a", "#23a455", "#e03c4c", "#9a62d6", "#a9744f", "#e464b8", "#a8a816", "#14b0c4", "#5d5fef", "#0f8573", "#d9a400", "#b0306a", "#6f9b2e", "#7aa7c7", "#c9907a"];
const colourOf = (label) => COLOURS[Math.min(label, COLOURS.length - 1)];
const asPixel = (colour) => new Uint32Array(Uint8Array.from([1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)).concat(255)).buffer)[0];

export function MapView({ points }) {
  const canvas = useRef();
  const view = (state.route.memory.mapView ??= { zoom: 1, x: SIDE / 2, y: SIDE / 2, isLasso: false });
  const gesture = useRef();
  const [, setIsLasso] = useState(view.isLasso);
  const [hovered, setHovered] = useState();
  const frame = useRef();

  const scale = () => (view.zoom * Math.min(canvas.current.clientWidth, canvas.current.clientHeight)) / SIDE;
  const placeOf = ({ offsetX, offsetY }) => [view.x + (offsetX - canvas.current.clientWidth / 2) / scale(), view.y + (offsetY - canvas.current.clientHeight / 2) / scale()];

  function redraw() {
    cancelAnimationFrame(frame.current);
    frame.current = requestAnimationFrame(() => canvas.current && paint(canvas.current, points, view, scale(), gesture.current?.lasso));
  }

  useEffect(() => {
    const sizes = new ResizeObserver(redraw);
    sizes.observe(canvas.current);
    return () => sizes.disconnect();
  }, [points]);

  function zoom(factor, [x, y] = [view.x, view.y]) {
    const next = clamp(view.zoom * factor, 1, MOST_ZOOM);
    pan((x - view.x) * (1 - view.zoom / next), (y - view.y) * (1 - view.zoom / next));
    view.zoom = next;
  }

  function pan(x, y) {
    Object.assign(view, { x: clamp(view.x + x, 0, SIDE), y: clamp(view.y + y, 0, SIDE) });
    redraw();
  }

  function nearest(event) {
    const [x, y] = placeOf(event);
    let [best, least] = [-1, (NEAR / scale()) ** 2];
    for (let at = 0; at < points.x.length; at++) {
      const distance = (points.x[at] - x) ** 2 + (points.y[at] - y) ** 2;
      if (distance < least) [best, least] = [at, distance];
    }
    return best < 0 ? null : { id: points.ids.slice(16 * best, 16 * best + 16), label: points.labels[points.label[best]] };
  }

  const events = {
    onWheel: (event) => [event.preventDefault(), zoom(Math.exp(-event.deltaY / 400), placeOf(event))],
    onPointerDown(event) {
      event.target.setPointerCapture(event.pointerId);
      gesture.current = { grip: placeOf(event), moves: 0, lasso: view.isLasso || event.shiftKey ? [] : null };
    },
    onPointerMove(event) {
      if (!gesture.current) return setHovered(nearest(event));
      const [{ grip, lasso }, place] = [gesture.current, placeOf(event)];
      gesture.current.moves++;
      if (lasso) redraw(lasso.push(...(lasso.length ? [place] : [grip, place])));
      else pan(grip[0] - place[0], grip[1] - place[1]);
    },
    onPointerUp(event) {
      const { lasso, moves } = gesture.current ?? {};
      const dot = moves < 3 && nearest(event);
      redraw((gesture.current = null));
      if (dot) return go("search", { id: dot.id });
      if (!(lasso?.length > 2)) return;
      const corners = lasso.filter((_, at) => at % Math.ceil(lasso.length / MOST_CORNERS) === 0);
      go("browse", { area: corners.flat().map((each) => clamp(Math.round(each), 0, SIDE + 1)).join(",") });
      state.route.memory.choosesAll = true;
    },
    onPointerCancel: () => redraw((gesture.current = null)),
    onPointerLeave: () => setHovered(null),
    onKeyDown(event) {
      const [x, y] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
      if (x !== undefined) [event.preventDefault(), pan((60 * x) / scale(), (60 * y) / scale())];
    },
  };

  const named = points.labels.slice(0, COLOURS.length - 1);
  const dot = (at) => html`<i style=${{ background: colourOf(at) }} />`;
  return html`
    <div class="row">
      <${Button} aria-pressed=${String(view.isLasso)} onClick=${() => setIsLasso((view.isLasso = !view.isLasso))}>Lasso<//>
      <${Button} repeats aria-label="Zoom out" onClick=${() => zoom(1 / 1.5)}>−<//>
      <${Button} repeats aria-label="Zoom in" onClick=${() => zoom(1.5)}>+<//>
      <span class="soft">Near dots look alike. A lasso, or a drag with Shift, chooses images.</span>
    </div>
    <div class="map">
      <canvas ref=${canvas} tabindex="0" role="img" aria-label="Map of the images" ...${events} />
      ${hovered && html`<figure><img src=${thumbnail(hovered.id)} alt="" /><figcaption class="cut">${hovered.label}</figcaption></figure>`}
    </div>
    <p class="legend">
      ${named.map((label, at) => html`<a href=${address("browse", at ? { label } : { unlabelled: true })}>${dot(at)}<span class="cut">${label || "no label"}</span></a>`)}
      ${points.labels.length > named.length && html`<span>${dot(named.length)}other labels</span>`}
    </p>`;
}

// Dots are written straight into the pixels, since 100,000 calls to the canvas would take several frames.
function paint(canvas, { x, y, label }, view, scale, lasso) {
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(width, height);
  const [pixels, colours] = [new Uint32Array(image.data.buffer), COLOURS.map(asPixel)];
  const size = clamp(Math.round((0.25 * scale * SIDE) / Math.sqrt(x.length)), 2, 7);
  const [left, top] = [width / 2 - view.x * scale, height / 2 - view.y * scale];
  for (let at = 0; at < x.length; at++) {
    const [column, row] = [(left + x[at] * scale - size / 2) | 0, (top + y[at] * scale - size / 2) | 0];
    if (column < 0 || row < 0 || column + size > width || row + size > height) continue;
    const colour = colours[Math.min(label[at], colours.length - 1)];
    for (let start = row * width + column, line = 0; line < size; line++, start += width) {
      for (let pixel = start; pixel < start + size; pixel++) pixels[pixel] = colour;
    }
  }
  pen.putImageData(image, 0, 0);
  pen.beginPath();
  for (const place of lasso ?? []) pen.lineTo(left + place[0] * scale, top + place[1] * scale);
  pen.closePath();
  Object.assign(pen, { lineWidth: 2, strokeStyle: getComputedStyle(canvas).color }).stroke();
}
