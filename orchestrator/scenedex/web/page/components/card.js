// A picture with its caption. Every view builds its cards here.

import { thumbnail } from "../client.js";
import { fileName } from "../format.js";
import { html } from "../html.js";

// `box` is left, top, right and bottom, in a picture of this `width` and `height`.
export function Picture({ source, alt = "", box, width, height, loading, children }) {
  const [left, top, right, bottom] = box ?? [];
  return html`<span class="picture">
    ${source && html`<img key=${source} loading=${loading} src=${source} alt=${alt} draggable=${false} />`}
    ${box && html`<svg viewBox="0 0 ${width} ${height}" aria-hidden="true"><rect x=${left} y=${top} width=${right - left} height=${bottom - top} /></svg>`}
    ${children}
  </span>`;
}

// With `href` the picture is a link. `lines` come between the heading and the file's name.
export function Card({ image, heading, lines = [], href, picture, children, class: kind = "", ...attributes }) {
  const shown = html`<${Picture} source=${image && thumbnail(image.id)} alt=${href ? image.path : ""} ...${picture} />`;
  return html`<div class="card ${kind}" ...${attributes}>
    ${href ? html`<a href=${href}>${shown}</a>` : shown}
    <div class="caption">
      ${heading && html`<b class="cut" title=${heading}>${heading}</b>`}
      ${lines}
      ${image && html`<small class="cut" title=${image.path}>${fileName(image.path)}</small>`}
      ${children}
    </div>
  </div>`;
}
