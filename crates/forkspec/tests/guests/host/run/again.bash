. ./counts.bash
