// A form holds only what was edited, laid over what is saved. So it never writes back a value that it merely showed.

import { problemWith } from "../words/problems.js";
import { useAction } from "./requests.js";
import { useTied } from "./state.js";

export const isSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);
export const only = (object, keep) => Object.fromEntries(Object.entries(object).filter((entry) => keep(...entry)));

/** Fields are named as the API names them, which is how a refusal finds its field. */
export function useForm(about, saved, { outcomeSubject } = {}) {
  const [edits, setEdits] = useTied({}, []);
  const action = useAction(about, outcomeSubject);
  const values = { ...saved, ...edits };
  const drawnFields = new Set();
  const isAbout = (name, problem) => `${problem?.field}.`.startsWith(`${name}.`);

  function set(name, value) {
    // A value that is put back is no edit, and must not outrank a later change by someone else.
    setEdits((now) => only({ ...now, [name]: value }, (field) => field !== name || !isSame(value, saved[name])));
    action.clear();
  }

  /** What was typed while the work ran stays in the form. */
  async function save(element, work) {
    const { problem } = await action.run(async () => {
      const invalid = [...element.elements].find((input) => input.willValidate && !input.validity.valid);
      if (invalid) throw problemWith(invalid);
      const done = await work();
      setEdits((now) => only(now, (name, value) => value !== edits[name]));
      return done;
    });
    [...element.elements].find((input) => input.name && isAbout(input.name, problem))?.focus();
  }

  return {
    ...action,
    values,
    changed: only(edits, (name, value) => !isSame(value, saved[name])),
    set,
    drop: (names) => setEdits((now) => only(now, (name) => !names.includes(name))),
    field(name) {
      drawnFields.add(name);
      const error = isAbout(name, action.problem) && action.problem.message;
      return { name, value: values[name], onChange: (value) => set(name, value), error };
    },
    isBesideField: () => [...drawnFields].some((name) => isAbout(name, action.problem)),
    /** A handler for the form, or for a button in it. */
    submit: (work) => (event) => {
      event.preventDefault();
      return save(event.currentTarget.closest("form"), work);
    },
  };
}
