<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0">
  <channel>
    <title>Night Sky</title>
    <link>https://nightsky.example/</link>
    <description>What to look for after dark</description>
    <item>
      <title>Saturn at opposition</title>
      <link>https://nightsky.example/saturn</link>
      <pubDate>Mon, 06 Jan 2025 20:00:00 GMT</pubDate>
      <description>A small telescope is enough to show the rings.</description>
    </item>
    <item>
      <title>A comet before dawn</title>
      <link>https://nightsky.example/comet</link>
      <pubDate>Tue, 07 Jan 2025 20:00:00 GMT</pubDate>
      <description><![CDATA[<p onclick="track()">Look <a href="/east">east</a>.</p><script>track()</script>]]></description>
    </item>
    <item>
      <title>Meteors this weekend</title>
      <link>https://nightsky.example/meteors</link>
      <pubDate>Wed, 08 Jan 2025 20:00:00 GMT</pubDate>
      <description>Bring a chair and a blanket.</description>
    </item>
  </channel>
</rss>
