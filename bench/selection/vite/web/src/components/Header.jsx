import { NavLink } from "react-router";
import { useSession } from "../session";
import { MemberMenu } from "./MemberMenu";

export function Header() {
  const { member } = useSession();
  return (
    <header>
      <NavLink to="/">Town library</NavLink>
      <NavLink to="/books">Catalogue</NavLink>
      <NavLink to="/events">Events</NavLink>
      {member ? <MemberMenu /> : <NavLink to="/sign-in">Sign in</NavLink>}
    </header>
  );
}
