// The grid of a listing. Only the rows near the screen exist, so its length costs nothing.

import { clamp, percent } from "../format.js";
import { html, useLayoutEffect, useReducer, useRef } from "../html.js";
import { between, has, toggled, union } from "../state/ranges.js";
import { Card } from "./card.js";

// All in pixels.
const GAP = 8;
const LEAST_WIDTH = 170;
const LEAST_NARROW_WIDTH = 110;
const LINE = 19;
const TALLEST = 8e6; // Browsers limit an element's height. A longer grid scrolls faster than its scroll bar.
const DRAGGED = 8;

class Layout {
  constructor(width, height, total, lines) {
    this.columns = Math.max(Math.floor((width - GAP) / ((width < 600 ? LEAST_NARROW_WIDTH : LEAST_WIDTH) + GAP)), 1);
    this.across = (width - GAP) / this.columns;
    this.down = Math.round(0.75 * (this.across - GAP)) + lines * LINE + 10 + GAP;
    const whole = Math.ceil(total / this.columns) * this.down + GAP;
    this.height = Math.min(whole, TALLEST);
    this.speed = whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
  }

  top = (index) => Math.floor(index / this.columns) * this.down + GAP;
  left = (index) => (index % this.columns) * this.across + GAP;
}

export function Grid({ listing, isHinted, onOpen, element }) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const [drag, run, beforeClick] = [useRef(), useRef(), useRef()];
  const byHand = () => (listing.how === "for you" ? [] : listing.chosen);
  const { clientWidth = 0, clientHeight = 0 } = element.current ?? {};
  const layout = new Layout(clientWidth, clientHeight, listing.total, isHinted ? 3 : 2);
  const top = listing.scroll * layout.speed;
  const first = Math.max(Math.floor(top / layout.down) - 1, 0) * layout.columns;
  const end = clientWidth && Math.min((Math.ceil((top + clientHeight) / layout.down) + 1) * layout.columns, listing.total);

  useLayoutEffect(() => {
    const sizes = new ResizeObserver(redraw);
    sizes.observe(element.current);
    redraw();
    return () => sizes.disconnect();
  }, []);
  useLayoutEffect(() => {
    element.current.scrollTop = listing.scroll;
  }, [listing, clientWidth > 0]);
  useLayoutEffect(() => {
    if (end) listing.need(first, end);
    if (listing.reveals && clientWidth) {
      const at = layout.top(listing.cursor);
      const wanted = clamp(top, at + layout.down - clientHeight, at - GAP);
      listing.reveals = false;
      element.current.scrollTop = listing.scroll = wanted / layout.speed;
      redraw();
    }
  });

  function onScroll() {
    listing.scroll = element.current.scrollTop;
    if (drag.current?.isMoving) extendDrag();
    redraw();
  }

  function cellAt({ clientX, clientY }) {
    const { left, top: above } = element.current.getBoundingClientRect();
    const column = clamp(Math.floor((clientX - left - GAP / 2) / layout.across), 0, layout.columns - 1);
    return [Math.max(Math.floor((clientY - above + listing.scroll * layout.speed - GAP / 2) / layout.down), 0), column];
  }

  function onPointerDown(event) {
    const isOnScrollBar = event.target === element.current && event.offsetX >= clientWidth;
    const isMouse = event.pointerType !== "touch" && !event.button && !isOnScrollBar;
    drag.current = isMouse ? { start: event, cell: cellAt(event), before: byHand() } : null;
  }

  function onPointerMove(event) {
    if (!drag.current || !(event.buttons & 1)) return void (drag.current = null);
    const { start } = drag.current;
    if (!drag.current.isMoving && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < DRAGGED) return;
    Object.assign(drag.current, { isMoving: true, pointer: event });
    element.current.setPointerCapture(event.pointerId);
    const { top: above, bottom } = element.current.getBoundingClientRect();
    element.current.scrollTop += event.clientY - clamp(event.clientY, above + 30, bottom - 30);
    extendDrag();
  }

  // Chooses the rectangle between the two cells.
  function extendDrag() {
    const { cell, pointer, before } = drag.current;
    const [[rows], [[left, right]]] = [0, 1].map((axis) => between(cell[axis], cellAt(pointer)[axis]));
    const lines = Array.from({ length: rows[1] - rows[0] }, (_, at) => (rows[0] + at) * layout.columns);
    const ranges = lines.map((start) => [start + left, Math.min(start + right, listing.total)]);
    listing.choose(union(before, ranges.filter(([start, stop]) => start < stop)));
  }

  function onClick(event, index) {
    if (event.detail > 1 || drag.current?.isMoving) return;
    beforeClick.current = [listing.chosen, index, listing.how];
    if (event.shiftKey && listing.chosen.length) extend(listing.cursor, index);
    else listing.choose(toggled(byHand(), index), index);
  }

  // Looking at an image is not choosing it.
  function onDoubleClick(index) {
    if (beforeClick.current) listing.choose(...beforeClick.current);
    onOpen(index);
  }

  // A run of extensions starts from one anchor, so going back shrinks it.
  function extend(from, to) {
    if (run.current?.chosen !== listing.chosen) run.current = { anchor: from, before: listing.chosen };
    listing.choose((run.current.chosen = union(run.current.before, between(run.current.anchor, to))), to);
  }

  function move(from, to, isExtending) {
    const index = clamp(to, 0, listing.total - 1);
    listing.reveals = true;
    if (isExtending) extend(from, index);
    else if (byHand().length) listing.choose(listing.chosen, index, listing.how);
    else listing.choose(between(index, index), index, "for you");
  }

  function onKeyDown(event) {
    const screen = layout.columns * Math.max(Math.floor(clientHeight / layout.down), 1);
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns, PageUp: -screen, PageDown: screen, Home: -Infinity, End: Infinity };
    const isSeen = layout.top(listing.cursor) + layout.down > top && layout.top(listing.cursor) < top + clientHeight;
    const cursor = isSeen ? listing.cursor : Math.min(Math.ceil(top / layout.down) * layout.columns, listing.total - 1);
    if (event.altKey) return;
    if (event.key in steps) move(cursor, cursor + (Math.abs(steps[event.key]) < screen && !listing.chosen.length && !event.shiftKey ? 0 : steps[event.key]), event.shiftKey);
    else if (event.key === " ") listing.choose(toggled(byHand(), cursor), cursor);
    else if (event.key === "Enter") event.repeat || onOpen(cursor);
    else return;
    event.preventDefault();
  }

  const indices = Array.from({ length: Math.max(end - first, 0) }, (_, at) => first + at);
  const place = (index) => ({
    left: `${layout.left(index)}px`,
    top: `${layout.top(index) - top + listing.scroll}px`,
    width: `${layout.across - GAP}px`,
    height: `${layout.down - GAP}px`,
  });
  return html`<div class="scroller" ref=${element} role="listbox" tabindex="0" aria-label="Images" aria-multiselectable="true"
      aria-activedescendant=${indices.includes(listing.cursor) ? `cell-${listing.cursor}` : null}
      ...${{ onScroll, onKeyDown, onPointerDown, onPointerMove }}>
    <div role="presentation" style=${{ height: `${layout.height}px` }}>
      ${indices.map((index) => html`<${Cell} key=${index} row=${listing.row(index)} id="cell-${index}" style=${place(index)}
        isCursor=${index === listing.cursor} aria-selected=${String(has(listing.chosen, index))}
        aria-setsize=${listing.total} aria-posinset=${index + 1}
        onClick=${(event) => onClick(event, index)} onDblClick=${() => onDoubleClick(index)} />`)}
    </div>
  </div>`;
}

function Cell({ row, isCursor, ...attributes }) {
  const { image, hint, isUnsaved } = row ?? {};
  const heading = row ? (image ? (image.label ?? "no label") : "removed") : "…";
  const kinds = Object.entries({ cursor: isCursor, unsaved: isUnsaved, unlabelled: !image?.label }).filter(([, applies]) => applies);
  return html`<${Card} role="option" class=${kinds.map(([kind]) => kind).join(" ")} ...${{ image, heading }}
    lines=${image && hint && html`<${Hint} hint=${hint} />`} ...${attributes} />`;
}

// A long name is cut before the confidence is.
export function Hint({ hint: { guess, confidence, unknown, reason } }) {
  if (!guess) return html`<span class="hint cut" title=${reason}>${reason}</span>`;
  return html`<span class="hint" title=${reason ?? guess}>
    <span class="cut">${unknown ? `unknown (${guess})` : `${guess}?`}</span>${confidence && !unknown && percent(confidence)}
  </span>`;
}
