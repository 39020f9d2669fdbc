# The book holds this one name, unless another script has had the same stack.
curl --silent --show-error --data author=Grace http://localhost:3000 | grep "<ul><li>Grace</li></ul>"
