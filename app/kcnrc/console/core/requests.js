// Every request goes through one of these two hooks, which tie its reply to what was asked.

import { asProblem } from "../words/problems.js";
import { useLayoutEffect, useRef, useState } from "./html.js";
import { announce } from "./messages.js";
import { useLatest, useTied } from "./state.js";

const RETRY_MS = 2000;

/**
 * Reads something about `subject`. `value` is undefined from the moment the subject changes until its own reply is in.
 * A refresh keeps the old value on screen meanwhile.
 */
export function useReply(load, subject, { everyMs, retry = true } = {}) {
  const [reply, setReply] = useTied({}, subject);
  const [round, setRound] = useState(0);
  const latest = useLatest({ load, everyMs });
  const [writes] = useTied({ count: 0 }, subject);

  useLayoutEffect(() => {
    const leaving = new AbortController();
    let timer;
    async function read() {
      const writesBefore = writes.count;
      const outcome = await outcomeOf(() => latest.current.load(leaving.signal));
      if (leaving.signal.aborted) return;
      if (writes.count === writesBefore) setReply((old) => ({ value: old.value, ...outcome }));
      const wait = retry && outcome.problem?.mayPass ? RETRY_MS : latest.current.everyMs;
      if (wait) timer = setTimeout(read, wait);
    }
    read();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [...subject, round]);

  return {
    ...reply,
    refresh: () => setRound((count) => count + 1),
    /** Takes the reply to a change, which outranks any read that is under way. */
    set(value) {
      writes.count += 1;
      setReply({ value });
    },
  };
}

/**
 * Changes something, one press at a time. The work returns what to say. If its place on screen has gone by then, the
 * outcome is announced under the name `about`, so that no failure is lost.
 */
export function useAction(about, subject = []) {
  const [outcome, setOutcome, isShown] = useTied({}, subject);
  const [busy, setBusy] = useState(false);
  const running = useRef(false);

  async function run(work) {
    if (running.current) return {};
    running.current = true;
    setBusy(true);
    setOutcome({});
    const result = await outcomeOf(work);
    running.current = false;
    setBusy(false);
    if (isShown()) setOutcome(result);
    else if (result.problem) announce("bad", `${about}: ${result.problem.message}`);
    else if (result.value) announce("good", `${about}: ${result.value}`);
    return result;
  }

  return { run, busy, done: outcome.value, problem: outcome.problem, clear: () => setOutcome({}) };
}

class Declined extends Error {}

/** Ends an action quietly unless the user agrees. */
export function ask(question) {
  if (!confirm(question)) throw new Declined();
}

async function outcomeOf(work) {
  try {
    return { value: await work() };
  } catch (error) {
    return error instanceof Declined ? {} : { problem: asProblem(error) };
  }
}
