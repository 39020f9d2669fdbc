import "./Availability.css";

export function Availability({ copies }) {
  if (copies === 0) return <span className="badge out">On loan</span>;
  return <span className="badge">{`${copies} on the shelf`}</span>;
}
