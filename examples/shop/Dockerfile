FROM forkspec/node
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev && npm cache clean --force
ENV NODE_ENV=production PORT=3000 SHOP_NAME="Tea Shop"
CMD ["node", "dist/api/server.js"]
COPY . .
RUN node scripts/build.mjs
