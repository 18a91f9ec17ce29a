// The large view: one image from its file, with zoom, its details, and its neighbours.

import { imagePath, request, thumbnail } from "../client.js";
import { bytes, clamp, fileName, number } from "../format.js";
import { html, useEffect, useRef, useState } from "../html.js";
import { address } from "../state/router.js";
import { Button, Dialog, Facts } from "./basics.js";

const MOST_ZOOM = 16;
const WHOLE = { zoom: 1, x: 0, y: 0 };

// The address of a JPEG from the server and the answer's headers, once they are there. It loads again when `key` changes.
export function useJpeg(key, ask) {
  const [loaded, setLoaded] = useState({});
  useEffect(() => {
    if (!key) return;
    const leaving = new AbortController();
    let url;
    (async () => {
      const response = await ask(leaving.signal);
      url = URL.createObjectURL(await response.blob());
      setLoaded({ key, url, headers: response.headers });
    })().catch((error) => leaving.signal.aborted || setLoaded({ key, error }));
    return () => [leaving.abort(), url && URL.revokeObjectURL(url)];
  }, [key]);
  return key && loaded.key === key ? loaded : {};
}

// `image` is missing while it loads, and null if it has been removed. `children` go below the details.
export function Viewer({ image, index, total, onMove, onClose, onKey, children }) {
  const [view, setView] = useState(WHOLE);
  const pointers = useRef(new Map());
  const large = useJpeg(image?.id, (signal) => request("GET", `${imagePath(image.id)}/preview`, { signal }));
  useEffect(() => setView(WHOLE), [index]);

  // `x` and `y` are where the picture's centre is, in widths and heights of the stage.
  const change = (factor, [aroundX, aroundY] = [0, 0], [moveX, moveY] = [0, 0]) => setView(({ zoom, x, y }) => {
    const next = clamp(zoom * factor, 1, MOST_ZOOM);
    const place = (at, around, move) => clamp(around + ((at - around) * next) / zoom + move, (1 - next) / 2, (next - 1) / 2);
    return { zoom: next, x: place(x, aroundX, moveX), y: place(y, aroundY, moveY) };
  });

  function pointOf({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    return [(clientX - left) / width - 0.5, (clientY - top) / height - 0.5];
  }

  function onPointerMove(event) {
    const [before, now] = [pointers.current.get(event.pointerId), pointOf(event)];
    if (!before) return;
    pointers.current.set(event.pointerId, now);
    const other = [...pointers.current.values()].find((each) => each !== now);
    const from = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]);
    if (other) change(from(now) / from(before), other);
    else change(1, now, [now[0] - before[0], now[1] - before[1]]);
  }

  const stage = {
    onPointerMove,
    onPointerDown: (event) => [pointers.current.set(event.pointerId, pointOf(event)), event.currentTarget.setPointerCapture(event.pointerId)],
    onLostPointerCapture: (event) => pointers.current.delete(event.pointerId),
    onWheel: (event) => [event.preventDefault(), change(Math.exp(-event.deltaY / 400), pointOf(event))],
    onDblClick: (event) => change(view.zoom > 1 ? 0 : 3, pointOf(event)),
  };
  const step = (by) => index + by >= 0 && index + by < total && onMove(index + by);

  function onKeyDown(event) {
    const action = { ArrowLeft: () => step(-1), ArrowRight: () => step(1), "+": () => change(1.5), "=": () => change(1.5), "-": () => change(1 / 1.5) }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!action) return onKey?.(event);
    event.preventDefault();
    action();
  }

  const isSmall = large.error || large.headers?.get("Scenedex-From") === "thumbnail";
  const transform = `translate(${100 * view.x}%, ${100 * view.y}%) scale(${view.zoom})`;
  return html`<${Dialog} class="viewer" title=${image ? fileName(image.path) : image === null ? "Removed" : "Loading…"} ...${{ onClose, onKeyDown }}>
    <div class="stage" ...${stage}>
      ${image && html`<img src=${large.url ?? thumbnail(image.id)} alt=${image.path} draggable=${false} style=${{ transform }} />`}
    </div>
    <div class="details">
      <div class="row">
        <${Button} repeats off=${index < 1} onClick=${() => step(-1)}>Previous<//>
        <${Button} repeats off=${index + 1 >= total} onClick=${() => step(1)}>Next<//>
        <${Button} repeats aria-label="Zoom out" off=${view.zoom === 1} onClick=${() => change(1 / 1.5)}>−<//>
        <${Button} repeats aria-label="Zoom in" onClick=${() => change(1.5)}>+<//>
        <span class="soft">${number(index + 1)} of ${number(total)}</span>
      </div>
      ${isSmall && html`<p class="error">${large.error?.message ?? "The file is away or has changed."} This is its thumbnail.</p>`}
      ${children}
      ${image && html`<${Facts} class="list" facts=${factsOf(image)} /><a href=${address("search", { id: image.id })}>Find similar images</a>`}
    </div>
  <//>`;
}

export const factsOf = (image) => ({
  Label: image.label && `${image.label}${image.label_source ? `, by ${{ person: "a person", source: "its source", model: "a model" }[image.label_source]}` : ""}`,
  Pixels: image.width && `${image.width} × ${image.height}`,
  File: image.size && [bytes(image.size), image.format, image.frames > 1 && `${image.frames} frames`].filter(Boolean).join(", "),
  Taken: image.taken?.replace("T", " "),
  Modified: image.modified?.replace("T", " "),
  Camera: image.camera,
  Split: image.split,
  Cluster: image.cluster,
  Issues: image.issues?.join(", "),
  Path: image.path,
});
