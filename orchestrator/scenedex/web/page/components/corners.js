// Which corners of a query and of a match have a partner in the other.

import { call, imagePath, thumbnail } from "../client.js";
import { html } from "../html.js";
import { useLoaded } from "../state/router.js";
import { Dialog, Waiting } from "./basics.js";

const FRAME = [756, 504]; // The server gives corners in this frame, whatever a picture's shape.

export function Corners({ query, match, onClose }) {
  const loaded = useLoaded("corners", [query.source, match.id], (signal) => Promise.all([
    call("POST", "corners", { query: { id: query.id, match: match.id }, file: query.file, signal }),
    call("GET", imagePath(match.id), { signal }),
  ]));
  const [corners, image] = (!loaded.isLoading && !loaded.error && loaded.value) || [];
  return html`<${Dialog} title="Matched corners" onClose=${onClose}>
    ${corners ? html`
      <p>A corner is where regions of colour meet. A green dot has a partner at about the same place in the other picture, and a red square has none.</p>
      <div class="row">
        <${Marked} title="The query" points=${corners.query} ...${query} />
        <${Marked} title="The match" points=${corners.image} source=${thumbnail(match.id)} width=${image.width} height=${image.height} />
      </div>` : html`<${Waiting} loaded=${loaded} />`}
  <//>`;
}

function Marked({ title, points, source, width = FRAME[0], height = FRAME[1] }) {
  const size = Math.max(width, height) / 110;
  const mark = ([x, y, hasPartner]) => {
    const [cx, cy] = [(x * width) / FRAME[0], (y * height) / FRAME[1]];
    return hasPartner ? html`<circle ...${{ cx, cy }} r=${size} />` : html`<rect x=${cx - size / 1.4} y=${cy - size / 1.4} width=${1.4 * size} height=${1.4 * size} />`;
  };
  return html`<figure class="marked grow">
    <svg viewBox="0 0 ${width} ${height}" role="img" aria-label=${title}><image href=${source} ...${{ width, height }} />${points.map(mark)}</svg>
    <figcaption>${title}: ${points.filter((point) => point[2]).length} of ${points.length} have a partner</figcaption>
  </figure>`;
}
