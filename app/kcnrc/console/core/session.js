import { createContext, useContext } from "./html.js";

/** `api`, `me` (the key), `isAdmin`, `isOwner` (an admin of all galleries), `gallery` and `galleries`. */
export const Session = createContext();
export const useSession = () => useContext(Session);
