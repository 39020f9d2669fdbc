FROM forkspec/node
WORKDIR /app
RUN npm install pg@8.23.1
COPY server.mjs ./
CMD ["node", "server.mjs"]
