import { NavLink, useNavigate } from "react-router";
import { useSession } from "../session";

export function MemberMenu() {
  const { member, signOut } = useSession();
  const navigate = useNavigate();
  function leave() {
    signOut();
    navigate("/");
  }
  return (
    <>
      <NavLink to="/loans">{`${member.name}'s loans`}</NavLink>
      <button type="button" onClick={leave}>
        Sign out
      </button>
    </>
  );
}
