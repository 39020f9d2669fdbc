import { post } from "../api";
import { formatDate } from "../format";

const MOST_RENEWALS = 1;

export function LoanRow({ loan, onChange }) {
  async function renew() {
    await post(`/loans/${loan.id}/renew`);
    onChange();
  }
  async function giveBack() {
    await post(`/loans/${loan.id}/return`);
    onChange();
  }
  return (
    <tr>
      <th>{loan.title}</th>
      <td>{`Due ${formatDate(loan.due)}`}</td>
      <td>
        <button type="button" disabled={loan.renewals >= MOST_RENEWALS} onClick={renew}>
          Renew
        </button>
        <button type="button" onClick={giveBack}>
          Return
        </button>
      </td>
    </tr>
  );
}
