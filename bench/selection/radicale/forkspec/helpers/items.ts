function calendar(component: string, uid: string, fields: string[]): string {
  const inner = [
    `BEGIN:${component}`,
    `UID:${uid}`,
    "DTSTAMP:20300101T000000Z",
    ...fields,
    `END:${component}`,
  ];
  return ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:suite", ...inner, "END:VCALENDAR", ""].join("\r\n");
}

/** An hour from nine o'clock on `day`, which is written as 20300131. */
export function event(uid: string, summary: string, day: string, ...more: string[]): string {
  return calendar("VEVENT", uid, [
    `SUMMARY:${summary}`,
    `DTSTART:${day}T090000Z`,
    `DTEND:${day}T100000Z`,
    ...more,
  ]);
}

export function todo(uid: string, summary: string, day: string): string {
  return calendar("VTODO", uid, [`SUMMARY:${summary}`, `DUE:${day}T090000Z`]);
}

export function contact(uid: string, name: string): string {
  return ["BEGIN:VCARD", "VERSION:3.0", `UID:${uid}`, `FN:${name}`, `N:${name};;;;`, "END:VCARD", ""].join(
    "\r\n",
  );
}
