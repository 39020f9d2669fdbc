FROM forkspec/node
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci
COPY . .
