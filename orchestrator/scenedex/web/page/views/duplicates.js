// Review groups of duplicates side by side. Decisions are stored, and a command then moves the files.

import { call, encode, imagePath } from "../client.js";
import { Button, Empty, Facts, JobButton, Waiting } from "../components/basics.js";
import { Card } from "../components/card.js";
import { factsOf, Viewer } from "../components/viewer.js";
import { bytes, count, fileName, number, shellWord, when } from "../format.js";
import { html, useState } from "../html.js";
import { edit, unsaved } from "../state/edits.js";
import { workOf } from "../state/jobs.js";
import { address, useLoaded } from "../state/router.js";
import { state } from "../state/store.js";

const PAGE = 10;
const MEMBERS = 6; // That a group shows at first.
const HEADINGS = { identical: "Identical files", copy: "Copies of one picture", edited: "Edits of one picture", similar: "Similar shots" };
const REDUNDANT = ["identical", "copy"];
const COMPARED = ["Label", "Pixels", "File", "Taken", "Camera", "Split"];

export function Duplicates({ values }) {
  const offset = Math.max(Math.floor(Number(values.offset)) || 0, 0);
  const key = [offset, state.status.version, workOf("duplicates").job?.id];
  const loaded = useLoaded("review", key, (signal) => call("GET", "duplicates", { query: { offset, limit: PAGE }, signal }));
  const [wanted, setSimilar] = useState();
  if (!loaded.value) return html`<${Waiting} loaded=${loaded} />`;
  const { job, unseen, total, groups } = loaded.value;
  const similar = wanted ?? job?.similar ?? false;
  const turn = (text, to) => html`<a href=${address("duplicates", { offset: to || null })}>${text}</a>`;
  return html`
    <div class="row">
      <h1 class="grow">${total ? `${count(total, "group")} of duplicates` : "Duplicates"}</h1>
      <label><input type="checkbox" checked=${similar} onChange=${() => setSimilar(!similar)} /> Similar shots too</label>
      <${JobButton} name="duplicates" class="primary" options=${{ query: { similar } }}>${job ? "Look again" : "Find duplicates"}<//>
    </div>
    ${!job && html`<${Empty}>Find identical files, copies that were resized or converted, and edits.<//>`}
    ${job && html`<p class="soft">Looked for on ${when(1000 * job.created)}.</p>`}
    ${unseen > 0 && html`<p class="panel error">That search has not seen ${count(unseen, "image")}. Look again.</p>`}
    ${job?.message && html`<p class="panel error">${job.message}</p>`}
    ${job && !total && !unseen && !job.message && html`<${Empty}>No picture is there twice.<//>`}
    ${groups.map((each) => html`<${Group} key=${each.group.images[0].id} ...${each} />`)}
    ${(total > PAGE || offset > 0) && html`<p class="row">
      ${offset > 0 && turn("Previous groups", Math.max(offset - PAGE, 0))}
      <span class="soft">${number(Math.min(offset + 1, total))} to ${number(Math.min(offset + PAGE, total))} of ${number(total)}</span>
      ${offset + PAGE < total && turn("Next groups", offset + PAGE)}
    </p>`}
    ${total > 0 && html`<${Finish} job=${job} reclaimable=${loaded.value.reclaimable} />`}`;
}

function decide(what, json) {
  edit({ what, decides: json, send: async (save) => (await save("decisions", { json }), `Stored: ${what}.`) });
}

// A member's decision, with those that are still being saved.
function decisionOf(image) {
  const change = unsaved().findLast(({ decides }) => decides && Object.values(decides).flat().includes(image.id))?.decides;
  return change ? ["keep", "drop"].find((name) => change[name]?.includes(image.id)) : image.decision;
}

function Group({ group, gone, different }) {
  const [[shown, setShown], [viewed, setViewed], [showsChanges, setShowsChanges]] = [useState(MEMBERS), useState(), useState(false)];
  const [first] = group.images;
  const there = group.images.filter((image) => !gone.includes(image.id));
  // Once the first is no longer the keeper, only a new search can tell which is.
  const isKept = (image) => decisionOf(image) === "keep";
  const isAsFound = there.includes(first) && decisionOf(first) !== "drop" && (isKept(first) || !there.some(isKept));
  const member = (image, index) => html`<${Member} key=${image.id} ...${{ image, first, isAsFound, showsChanges }}
    isGone=${gone.includes(image.id)} isDifferent=${different.includes(image.id)} onView=${() => setViewed(index)} />`;
  return html`<section class="panel group">
    <div class="row">
      <h2 class="grow">${HEADINGS[group.kind]}</h2>
      <${Button} aria-pressed=${String(showsChanges)} onClick=${() => setShowsChanges(!showsChanges)}>Show what differs<//>
    </div>
    ${group.conflict && html`<p class="error">The labels conflict: ${group.labels.join(", ")}. A copy with another label stays unless you drop it.</p>`}
    ${there.length < 2 ? html`<p class="soft">This group is dealt with.</p>`
      : !isAsFound && html`<p class="error">The others were compared with ${fileName(first.path)}, which is no longer the keeper. Look again to see which of them stay.</p>`}
    ${showsChanges && html`<p class="soft">Each other picture is laid over the first. What is the same goes black.</p>`}
    <div class="cards large">${group.images.slice(0, shown).map(member)}</div>
    ${group.images.length > MEMBERS && html`<${Button} off=${shown >= group.images.length} onClick=${() => setShown(5 * shown)}>Show more of ${number(group.images.length)}<//>`}
    ${viewed >= 0 && html`<${Viewer} image=${group.images[viewed]} index=${viewed} total=${group.images.length} onMove=${setViewed} onClose=${() => setViewed()} />`}
  </section>`;
}

function Member({ image, first, isAsFound, showsChanges, isGone, isDifferent, onView }) {
  const [decision, name] = [decisionOf(image), fileName(image.path)];
  const [facts, firsts] = [factsOf(image), factsOf(first)];
  const differing = COMPARED.filter((each) => image === first || facts[each] !== firsts[each]).map((each) => [each, facts[each] ?? (image !== first && "none")]);
  const preview = (each) => `api/${imagePath(each.id)}/preview`;
  const overlay = showsChanges && image !== first && html`<img class="overlay" src=${preview(first)} alt="" />`;
  const toggle = (wanted) => (decision === wanted ? decide(`no decision on ${name}`, { forget: [image.id] }) : decide(`${wanted} ${name}`, { [wanted]: [image.id] }));
  const outcome = outcomeOf(image, { decision, first, isAsFound, isGone, isDifferent });
  return html`<${Card} class=${outcome.kind} image=${image} heading=${image === first && !isAsFound ? outcome.words : `${image.kind}: ${outcome.words}`}
      picture=${{ source: !isGone && preview(image), loading: "lazy", children: overlay }} lines=${html`<span>${image.reason}</span>`}>
    <${Facts} class="list" facts=${{ ...Object.fromEntries(differing), Path: image.path }} />
    ${!isGone && html`<div class="row">
      <${Button} aria-pressed=${String(decision === "keep")} onClick=${() => toggle("keep")}>Keep<//>
      <${Button} aria-pressed=${String(decision === "drop")} off=${isDifferent} onClick=${() => toggle("drop")}>Drop<//>
      ${image !== first && image.kind !== "identical" && html`<${Button} aria-pressed=${String(isDifferent)} off=${decision === "drop" && !isDifferent} onClick=${() => (isDifferent
        ? decide(`no decision on ${name}`, { forget: [image.id] })
        : decide(`${name} is another picture`, { different: [first.id, image.id] }))}>Not the same<//>`}
      <${Button} onClick=${onView}>View<//>
    </div>`}
  <//>`;
}

// What the command will do with a member. It checks the files again, and leaves any that is in doubt.
function outcomeOf(image, { decision, first, isAsFound, isGone, isDifferent }) {
  if (isGone) return { kind: "gone", words: "gone or changed" };
  if (decision === "keep" || isDifferent || (isAsFound && image === first)) return { kind: "keep", words: "stays" };
  if (decision === "drop") return { kind: "goes", words: "dropped" };
  if (!isAsFound) return { kind: "", words: "to be compared again" };
  const goes = REDUNDANT.includes(image.kind) && (!image.label || !first.label || image.label === first.label) && image.same_file_as !== first.id;
  return goes ? { kind: "goes", words: "will be moved" } : { kind: "", words: "stays unless dropped" };
}

function Finish({ job, reclaimable }) {
  const command = `scenedex duplicates${job.similar ? " --similar" : ""} --move-to duplicates --store ${shellWord(state.service.store)}`;
  return html`<section class="panel" id="finish">
    <h2>Finish</h2>
    <p>This command moves the identical files, the copies and what you dropped to the folder <code>duplicates</code>, which must be outside
      your sources. Labels pass to the keepers, nothing is deleted, and <code>scenedex undo</code> moves the files back.
      ${" "}At the last search, that was ${bytes(reclaimable)}.</p>
    <p><code class="command">${command}</code></p>
    <p><a href="api/duplicates.csv${encode({ similar: job.similar })}" download>Download the list</a>, with your decisions, as CSV.</p>
  </section>`;
}
