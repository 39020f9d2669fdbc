const HOURS = [
  { days: "Monday to Friday", from: 9, to: 18 },
  { days: "Saturday", from: 10, to: 14 },
];

export function OpeningHours() {
  return (
    <ul aria-label="Opening hours">
      {HOURS.map(({ days, from, to }) => (
        <li key={days}>{`${days}: ${from}:00 to ${to}:00`}</li>
      ))}
    </ul>
  );
}
