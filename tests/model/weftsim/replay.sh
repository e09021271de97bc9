#!/bin/bash
# A seed tells the same story alone as it does after others, and in another process.
set -euo pipefail
story() { "$1" torture --seed "$2" --runs "$3" --trace | sed -n '/seed 1005:/,$p' | sed '$d'; }
alone=$(story "$1" 1005 1)
grep -q 'SUBNET UP' <<<"$alone"
diff <(echo "$alone") <(story "$1" 1001 5)
