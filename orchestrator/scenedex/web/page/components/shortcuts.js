// The grid's keys, wherever the focus is but in a field or a dialog. No letter is a shortcut: it starts a label.

import { useLayoutEffect, useRef } from "../html.js";
import { sizeOf } from "../state/ranges.js";
import { editOfKey } from "./tools.js";

const TYPING = 500; // Milliseconds. With many images chosen, a digit waits so long, since it may start a label such as "2024 garden".

export function useShortcuts(listing, input) {
  const waiting = useRef();

  useLayoutEffect(() => {
    function settle(isTyped = false) {
      const { key, run, timer } = waiting.current ?? {};
      waiting.current = clearTimeout(timer);
      if (key && isTyped) input.current.value += key;
      else run?.();
    }

    function onKeyDown(event) {
      if (event.target.matches?.("input, select, dialog *") || event.defaultPrevented || event.altKey || event.key === "Shift") return;
      const isCommand = event.ctrlKey || event.metaKey;
      const isText = !isCommand && [...event.key].length === 1;
      if (waiting.current && isText) {
        if (event.repeat) return event.preventDefault();
        settle(true);
        event.stopPropagation();
        return input.current.focus();
      }
      settle();
      const edit = listing?.chosen.length && !isCommand && editOfKey(event.key, listing);
      if (edit) {
        event.preventDefault();
        const run = () => {
          listing.reveals = listing.how !== "all";
          edit({ advance: true });
        };
        if (event.repeat) return;
        if (isText && sizeOf(listing.chosen) > 1) waiting.current = { key: event.key, run, timer: setTimeout(settle, TYPING) };
        else run();
      } else if (isCommand && event.key === "a") {
        event.preventDefault();
        listing?.chooseAll();
      } else if (event.key === "Escape") {
        listing?.choose([]);
      } else if (isText && event.key !== " ") {
        input.current.focus();
      }
    }

    const leaving = new AbortController();
    addEventListener("keydown", onKeyDown, { capture: true, signal: leaving.signal });
    addEventListener("pointerdown", () => settle(), { capture: true, signal: leaving.signal });
    return () => [settle(), leaving.abort()];
  }, [listing]);
}
