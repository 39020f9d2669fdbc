#= arguments
#: build-arg GIVEN=mint
#: target chosen
ARG NAME=ba GLOBAL=v1
ARG IMAGE=${NAME}se
FROM --platform=$BUILDPLATFORM $IMAGE AS parent
ARG X=mint GLOBAL
ENV KEPT=mint
ARG KEPT=v1
COPY $KEPT.txt /argument-wins/
FROM parent AS chosen
ARG GIVEN=default SECOND=$GIVEN.txt
ARG TARGETPLATFORM TARGETOS TARGETARCH TARGETVARIANT BUILDPLATFORM BUILDOS BUILDARCH BUILDVARIANT TARGETSTAGE
COPY $X.txt /inherited/
COPY $GLOBAL.txt /global/
COPY $KEPT.txt /env-wins/
COPY $SECOND /second/
RUN echo $X $GLOBAL $KEPT $NAME $TARGETPLATFORM $TARGETOS $TARGETARCH $TARGETVARIANT $BUILDPLATFORM $TARGETSTAGE > /seen
FROM unreachable.invalid/image

#= substitutions
FROM base
ENV A=v1.2.3 E=
ENV B="${A:-x} ${A-x} ${A:+x} ${A+x} ${A:?x} ${A#*.} ${A##*.} ${A%.*} ${A%%.*} ${A/./-} ${A//./-}"
ENV C="${E:-x}|${E-x}|${E:+x}|${E+x}|${NONE-x}|\$A|'$A'" D='$A' A=later F=$A
ENV OLD form  with "quotes" $A
COPY ${F%%.*}.txt /a/
COPY ${F%.*}.txt /b/
COPY ${F//./-}.txt /c/
COPY ${NONE-mint}${E:+x}.txt /d/
COPY ${E+"src"}/${A/l*r/lib} /e/
RUN --mount=type=bind,source=${NONE:-keep}.log,target=/m cat /m > /f

#= required-variable
#: slow
#: fails give it
FROM base
ENV B=${A:?give it}

#= triggers
FROM base AS assets
COPY v1.txt /
FROM base AS parent
ARG FILE=mint
ONBUILD COPY $FILE.txt /triggered/
ONBUILD COPY --from=assets /v1.txt /triggered/
ONBUILD RUN <<EOF
ls /triggered > /listed
EOF
FROM parent AS child
RUN rm /triggered/mint.txt
FROM child
ONBUILD RUN echo later

