import { Navigate } from "react-router";
import { useResource } from "../api";
import { LoanRow } from "../components/LoanRow";
import { useSession } from "../session";

function LoanTable({ card }) {
  const [loans, reload] = useResource(`/members/${card}/loans`);
  if (!loans) return null;
  if (loans.length === 0) return <p>You have no loans.</p>;
  return (
    <table>
      <tbody>
        {loans.map((loan) => (
          <LoanRow key={loan.id} loan={loan} onChange={reload} />
        ))}
      </tbody>
    </table>
  );
}

export default function Loans() {
  const { member } = useSession();
  if (!member) return <Navigate to="/sign-in" replace />;
  return (
    <>
      <h1>Your loans</h1>
      <LoanTable card={member.card} />
    </>
  );
}
