// A grid of cards in which several are chosen, by pointer or by keyboard.

import { h } from "./dom.js";

export function selectable(cards, changed) {
  let cursor = 0;
  const grid = h("div", { class: "grid", role: "listbox", "aria-label": "Images", "aria-multiselectable": "true" }, cards);
  const isChosen = (card) => card.ariaSelected === "true";
  const chosen = () => cards.filter(isChosen);

  function choose(some, on) {
    for (const card of some) card.ariaSelected = String(on);
    changed(chosen().length);
  }

  function move(to, extend) {
    to = Math.max(0, Math.min(to, cards.length - 1));
    if (extend) choose(cards.slice(Math.min(cursor, to), Math.max(cursor, to) + 1), true);
    cards[cursor].tabIndex = -1;
    cards[(cursor = to)].tabIndex = 0;
    cards[cursor].focus();
  }

  cards.forEach((card, index) => {
    Object.assign(card, { role: "option", ariaSelected: "false", tabIndex: index ? -1 : 0 });
    card.addEventListener("click", (event) => {
      if (!event.shiftKey) choose([card], !isChosen(card));
      move(index, event.shiftKey);
    });
  });

  grid.addEventListener("keydown", (event) => {
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (step && !event.altKey) move(cursor + step, event.shiftKey);
    else if (event.key === " ") choose([cards[cursor]], !isChosen(cards[cursor]));
    else if (event.key === "a" || event.key === "Escape") choose(cards, event.key === "a");
    else return;
    event.preventDefault();
  });

  return {
    grid,
    all: () => choose(cards, chosen().length < cards.length),
    focus: () => move(cursor),
    current: () => cards[cursor],
    // The chosen cards, or else the one at the cursor. The cursor goes on past them.
    take() {
      const taken = chosen().length ? chosen() : [cards[cursor]];
      choose(taken, false);
      move(cards.indexOf(taken.at(-1)) + 1);
      return taken;
    },
  };
}
