// State that knows what it is about.

import { useEffect, useLayoutEffect, useMemo, useReducer, useRef, useState } from "./html.js";

const useRedraw = () => useReducer((count) => count + 1, 0)[1];

/**
 * Like useState, but the value belongs to `subject`, a list. When that changes, the value starts afresh, and setters
 * from before reach only the old one. So no tick, draft or late reply can stand beside something else.
 */
export function useTied(initial, subject) {
  const redraw = useRedraw();
  const cell = useMemo(() => ({ value: initial, isShown: true }), subject);
  useLayoutEffect(
    () => () => {
      cell.isShown = false;
    },
    [cell],
  );
  function set(value) {
    cell.value = typeof value === "function" ? value(cell.value) : value;
    redraw();
  }
  return [cell.value, set, () => cell.isShown];
}

/** A value that outlives screens. */
export function shared(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    listeners,
  };
}

export function useShared(source) {
  const redraw = useRedraw();
  const drawn = source.get();
  useLayoutEffect(() => {
    source.listeners.add(redraw);
    if (source.get() !== drawn) redraw();
    return () => source.listeners.delete(redraw);
  }, [source]);
  return drawn;
}

/** For work that outlasts a render and needs the newest value. */
export function useLatest(value) {
  const latest = useRef();
  latest.current = value;
  return latest;
}

const TYPING_MS = 250;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
/** To await before a read that each keystroke starts, and the next one aborts. */
export const typingPause = () => pause(TYPING_MS);

/** The value, once typing has paused. */
export function useSettled(value) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), TYPING_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
