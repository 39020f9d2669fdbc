FROM forkspec/node AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci
COPY . .
RUN npm run build

FROM forkspec/debian
RUN apt-get update && apt-get install -y --no-install-recommends nginx
COPY nginx.conf /etc/nginx/sites-available/default
COPY --from=build /app/dist /var/www/html
CMD ["nginx", "-g", "daemon off;"]
