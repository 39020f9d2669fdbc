# The book holds this one name, unless another script has had the same stack.
curl --silent --show-error --data author=Ada http://localhost:3000 | grep "<ul><li>Ada</li></ul>"
