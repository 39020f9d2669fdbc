count() { exec 3<>"/dev/tcp/$1/7000" && echo >&3 && head -n 1 <&3; }
[ "$(count localhost) $(count ::1) $(count counter)" = "1 2 3" ]
