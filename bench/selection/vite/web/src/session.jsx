import { createContext, useContext, useState } from "react";

const KEY = "member";
const Session = createContext();

export function SessionProvider({ children }) {
  const [member, setMember] = useState(() => JSON.parse(localStorage.getItem(KEY)));
  function signIn(next) {
    localStorage.setItem(KEY, JSON.stringify(next));
    setMember(next);
  }
  function signOut() {
    localStorage.removeItem(KEY);
    setMember(null);
  }
  return <Session value={{ member, signIn, signOut }}>{children}</Session>;
}

export function useSession() {
  return useContext(Session);
}
